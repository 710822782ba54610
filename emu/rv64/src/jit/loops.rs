//! Finds the loops of a region, by a depth-first search.

use super::region::Region;

pub(super) struct Loop {
    pub head: usize,
    /// The blocks with a back edge to the head. Every cycle has such an edge.
    pub latches: Vec<usize>,
    /// All its blocks, with those of the loops inside it.
    pub blocks: Vec<usize>,
}

/// The loops of `region`, each before those that it contains.
pub(super) fn find(region: &Region) -> Vec<Loop> {
    let count = region.blocks.len();
    // When the search has entered each block, and when it has left it. 0 is not yet.
    let (mut entered, mut left, mut clock) = (vec![0; count], vec![0; count], 0);
    let (mut predecessors, mut latches) = (vec![Vec::new(); count], vec![Vec::new(); count]);
    for &root in &region.roots {
        let (mut path, mut next) = (Vec::new(), Some(root));
        loop {
            clock += 1;
            if let Some(block) = next.take().filter(|&block| entered[block] == 0) {
                entered[block] = clock;
                path.push((block, region.successors(block)));
            }
            let Some((block, successors)) = path.last_mut() else { break };
            next = successors.next();
            match next {
                Some(to) if entered[to] != 0 && left[to] == 0 => {
                    latches[to].push(*block);
                    predecessors[to].push(*block);
                }
                Some(to) => predecessors[to].push(*block),
                None => {
                    left[*block] = clock;
                    path.pop();
                }
            }
        }
    }
    let heads = latches.into_iter().enumerate().filter(|(_, latches)| !latches.is_empty());
    let mut loops = Vec::from_iter(heads.map(|(head, latches)| {
        let (mut blocks, mut pending) = (vec![head], latches.clone());
        let mut is_inside = vec![false; count];
        while let Some(block) = pending.pop() {
            let is_below_head = entered[block] > entered[head] && left[block] < left[head];
            if is_below_head && !std::mem::replace(&mut is_inside[block], true) {
                blocks.push(block);
                pending.extend(&predecessors[block]);
            }
        }
        Loop { head, latches, blocks }
    }));
    loops.sort_by_key(|found| entered[found.head]);
    loops
}
