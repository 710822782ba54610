//! Formats a kernel's message, as C's `printf` would.

use crate::base::prelude::*;

/// Fields and strings are cut at this many bytes, so that a kernel cannot exhaust the host.
pub(super) const LONGEST: usize = 4096;

/// A kernel's variable arguments.
pub(super) trait Arguments {
    fn next(&mut self) -> Result<u64>;
    /// The C string at `address`, cut at `most` bytes.
    fn string(&self, address: u64, most: usize) -> Result<Vec<u8>>;
}

#[derive(Default)]
struct Spec {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// The size of an integer argument.
    bits: u32,
}

fn take_while<'a>(text: &mut &'a [u8], set: &[u8]) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| set.contains(byte)).count());
    *text = rest;
    taken
}

fn number(text: &mut &[u8], arguments: &mut impl Arguments) -> Result<i64> {
    if let Some(rest) = text.strip_prefix(b"*") {
        *text = rest;
        return Ok((arguments.next()? as i32).into());
    }
    let digits = take_while(text, b"0123456789").iter();
    Ok(digits.fold(0, |sum, digit| (sum * 10 + i64::from(digit - b'0')).min(LONGEST as i64)))
}

pub(super) fn format(mut text: &[u8], arguments: &mut impl Arguments) -> Result<String> {
    let mut out = Vec::new();
    while let Some(&byte) = text.split_off_first() {
        if byte != b'%' {
            out.push(byte);
            continue;
        }
        let spec = Spec::read(&mut text, arguments)?;
        let conversion = text.split_off_first().copied().unwrap_or(b'?');
        out.extend(spec.convert(conversion, arguments)?);
    }
    Ok(String::from_utf8_lossy(&out).into_owned())
}

impl Spec {
    fn read(text: &mut &[u8], arguments: &mut impl Arguments) -> Result<Self> {
        let mut spec = Self { flags: take_while(text, b"-+ #0").to_vec(), ..Self::default() };
        let width = number(text, arguments)?;
        spec.flags.extend((width < 0).then_some(b'-'));
        spec.width = (width.unsigned_abs() as usize).min(LONGEST);
        if !take_while(text, b".").is_empty() {
            let precision = usize::try_from(number(text, arguments)?).ok();
            spec.precision = precision.map(|precision| precision.min(LONGEST));
        }
        spec.bits = match take_while(text, b"hljzt") {
            b"hh" => 8,
            b"h" => 16,
            b"" => 32,
            _ => 64,
        };
        Ok(spec)
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], may_zero: bool) -> Vec<u8> {
        let fill = |byte| vec![byte; self.width.saturating_sub(prefix.len() + body.len())];
        match (self.has(b'-'), self.has(b'0') && may_zero) {
            (true, _) => [prefix.as_bytes(), body, &fill(b' ')].concat(),
            (false, true) => [prefix.as_bytes(), &fill(b'0'), body].concat(),
            (false, false) => [&fill(b' '), prefix.as_bytes(), body].concat(),
        }
    }

    fn convert(&self, conversion: u8, arguments: &mut impl Arguments) -> Result<Vec<u8>> {
        let mut field = match conversion.to_ascii_lowercase() {
            b'%' => vec![b'%'],
            b'c' => return Ok(self.pad("", &[arguments.next()? as u8], false)),
            b's' => {
                let text = match arguments.next()? {
                    0 => b"(null)".to_vec(),
                    address => arguments.string(address, self.precision.unwrap_or(LONGEST))?,
                };
                return Ok(self.pad("", &text, false));
            }
            b'p' => self.pad("0x", format!("{:x}", arguments.next()?).as_bytes(), false),
            style @ (b'd' | b'i' | b'u' | b'o' | b'x') => self.integer(style, arguments.next()?),
            style @ (b'e' | b'f' | b'g') => self.float(style, f64::from_bits(arguments.next()?)),
            _ => Err(error!(InvalidValue, "the DPA cannot format %{}", conversion.escape_ascii()))?,
        };
        if conversion.is_ascii_uppercase() {
            field.make_ascii_uppercase();
        }
        Ok(field)
    }

    fn integer(&self, style: u8, raw: u64) -> Vec<u8> {
        let unused = 64 - self.bits;
        let (unsigned, signed) = (raw << unused >> unused, (raw << unused) as i64 >> unused);
        let (prefix, digits) = match style {
            b'u' => ("", unsigned.to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            b'x' if self.has(b'#') && unsigned != 0 => ("0x", format!("{unsigned:x}")),
            b'x' => ("", format!("{unsigned:x}")),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        let mut digits =
            format!("{:0>1$}", digits.trim_start_matches('0'), self.precision.unwrap_or(1));
        if style == b'o' && self.has(b'#') && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn float(&self, style: u8, value: f64) -> Vec<u8> {
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        let scientific = |decimals: usize| {
            let text = format!("{size:.decimals$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let trim = |digits: String| match digits.contains('.') && !self.has(b'#') {
            true => digits.trim_end_matches('0').trim_end_matches('.').to_owned(),
            false => digits,
        };
        let body = match style {
            _ if !size.is_finite() => size.to_string().to_lowercase(),
            b'f' => format!("{size:.precision$}"),
            b'e' => {
                let (digits, exponent) = scientific(precision);
                format!("{digits}e{exponent:+03}")
            }
            _ => match (precision.max(1) - 1, scientific(precision.max(1) - 1)) {
                (decimals, (_, exponent)) if (-4..=decimals as i32).contains(&exponent) => {
                    trim(format!("{size:.0$}", (decimals as i32 - exponent) as usize))
                }
                (_, (digits, exponent)) => format!("{}e{exponent:+03}", trim(digits)),
            },
        };
        self.pad(self.sign(value.is_sign_negative()), body.as_bytes(), size.is_finite())
    }
}

#[cfg(test)]
#[allow(unsafe_code, reason = "the host's own snprintf is the reference")]
mod tests {
    use std::ffi::{CStr, CString};

    use proptest::prelude::*;

    use super::*;

    struct Given(Vec<u64>);

    impl Arguments for Given {
        fn next(&mut self) -> Result<u64> {
            self.0.pop().ok_or(InvalidValue.because("no more arguments"))
        }

        fn string(&self, _: u64, most: usize) -> Result<Vec<u8>> {
            Ok(b"kernel".iter().take(most).copied().collect())
        }
    }

    macro_rules! host_format {
        ($format:expr, $value:expr) => {{
            let (mut out, format) = ([0u8; 1024], CString::new($format.as_str()).unwrap());
            // SAFETY: the format takes one argument, and has room for it.
            unsafe { libc::snprintf(out.as_mut_ptr().cast(), out.len(), format.as_ptr(), $value) };
            CStr::from_bytes_until_nul(&out).unwrap().to_str().unwrap().to_owned()
        }};
    }

    proptest! {
        #[test]
        fn integers_match_the_hosts_printf(
            text in "a%[-+ #0]{0,3}([1-9][0-9]?)?(\\.[0-9]{0,2})?(hh|h|l|ll|z)?[diuoxX]%%",
            value in prop_oneof![Just(0), 0..300u64, any::<u64>()],
        ) {
            prop_assert_eq!(format(text.as_bytes(), &mut Given(vec![value])).unwrap(), host_format!(text, value));
        }

        #[test]
        fn floats_match_the_hosts_printf(
            text in "%[-+ 0]{0,3}([1-9][0-9]?)?(\\.[0-9])?[efgEG]",
            value in prop_oneof![Just(0.0), Just(f64::INFINITY), -1e6..1e6, -1e-4..1e-4, any::<f64>()],
        ) {
            prop_assert_eq!(format(text.as_bytes(), &mut Given(vec![value.to_bits()])).unwrap(), host_format!(text, value));
        }

        #[test]
        fn any_format_gives_bounded_text_or_an_error(text in "[%*.0-9a-z-]{0,40}", value: u64) {
            let out = format(text.as_bytes(), &mut Given(vec![value; 8])).unwrap_or_default();
            prop_assert!(out.len() <= 40 * LONGEST);
        }
    }

    #[test]
    fn strings_take_their_width_and_precision_from_arguments() {
        let mut arguments = Given(vec![b'!'.into(), 0, 1, 3, -5i64 as u64]);
        assert_eq!(format(b"[%*.*s] %s%c", &mut arguments).unwrap(), "[ker  ] (null)!");
    }
}
