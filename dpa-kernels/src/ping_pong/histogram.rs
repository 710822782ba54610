//! A histogram of times in constant memory: 32 buckets to each power of two, so to within 1 part in
//! 32.

use dpa_device::shared;

/// The bits of a time that its bucket keeps, after the highest.
#[shared]
pub const BUCKET_BITS: u32 = 5;
/// The number of buckets, enough for 2^40 cycles. The last also counts all longer times.
#[shared]
pub const BUCKETS: usize = 36 << BUCKET_BITS;

/// The bucket of a time.
#[inline(always)]
pub fn bucket(cycles: u64) -> usize {
    let dropped = 63 - BUCKET_BITS - (cycles | 1 << BUCKET_BITS).leading_zeros();
    (((dropped as usize) << BUCKET_BITS) + (cycles >> dropped) as usize).min(BUCKETS - 1)
}

/// The time in the middle of a bucket.
pub fn middle(bucket: usize) -> u64 {
    let dropped = (bucket >> BUCKET_BITS).saturating_sub(1);
    (((bucket - (dropped << BUCKET_BITS)) << dropped) + (1 << dropped >> 1)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_of_a_times_bucket_is_within_a_64th_of_it() {
        for cycles in
            (0..5000).chain((12..40).flat_map(|bit| [(1 << bit) - 1, 1 << bit, 3 << (bit - 1)]))
        {
            assert!(middle(bucket(cycles)).abs_diff(cycles) <= cycles / 64, "{cycles}");
        }
        assert_eq!(bucket(u64::MAX), BUCKETS - 1);
    }
}
