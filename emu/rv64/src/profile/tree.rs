//! The calling context tree, which gives each context its range of cells.

use std::collections::HashMap;

use super::Layout;

/// Past either limit, a new callee hangs directly below its root. So the tree's size is bounded by
/// that of the code, even if the number of call chains is not.
const MOST_NODES: usize = 20_000;
const MOST_CELLS: usize = 1 << 22;

/// The parent's number, and the index of the instruction that leads from it. A root has none.
type Caller = Option<(usize, usize)>;

#[derive(Clone, Copy)]
pub struct Node {
    pub caller: Caller,
    pub label: u32,
    pub function: usize,
    /// The place of its first cell.
    pub cells: usize,
}

#[derive(Default)]
pub struct Tree {
    /// In the order of their cells.
    nodes: Vec<Node>,
    /// Each node's first cell, by its caller, label and function.
    known: HashMap<(Caller, u32, usize), usize>,
    cell_count: usize,
}

/// Where a call leads.
#[derive(Clone, Copy, Default)]
pub struct Callee {
    /// The place of the context's first cell.
    pub cells: u32,
    pub is_recursive: bool,
}

impl Tree {
    /// The nodes, and how many cells they have.
    pub fn snapshot(&self) -> (Vec<Node>, usize) {
        (self.nodes.clone(), self.cell_count)
    }

    fn find_or_add(
        &mut self,
        layout: &Layout,
        caller: Caller,
        label: u32,
        function: usize,
    ) -> usize {
        *self.known.entry((caller, label, function)).or_insert_with(|| {
            let cells = self.cell_count;
            self.nodes.push(Node { caller, label, function, cells });
            self.cell_count += layout.functions[function].cell_count;
            cells
        })
    }

    /// The first cell of the context in which a run begins.
    pub fn root(&mut self, layout: &Layout, label: u32, function: usize) -> usize {
        self.find_or_add(layout, None, label, function)
    }

    /// The context of `function` when the instruction at `site` leads to it from the context at `cells`.
    pub fn callee(
        &mut self,
        layout: &Layout,
        cells: usize,
        site: usize,
        function: usize,
    ) -> Callee {
        let parent = self.nodes.partition_point(|node| node.cells < cells);
        let chain = || std::iter::successors(Some(parent), |&at| Some(self.nodes[at].caller?.0));
        if let Some(outer) = chain().find(|&at| self.nodes[at].function == function) {
            return Callee { cells: self.nodes[outer].cells as u32, is_recursive: true };
        }
        let (mut caller, label) = ((parent, site), self.nodes[parent].label);
        let is_full = self.nodes.len() >= MOST_NODES || self.cell_count >= MOST_CELLS;
        if is_full && !self.known.contains_key(&(Some(caller), label, function)) {
            let root = chain().last().unwrap_or(parent);
            caller = (root, layout.functions[self.nodes[root].function].slots.start);
        }
        let cells = self.find_or_add(layout, Some(caller), label, function);
        Callee {
            cells: u32::try_from(cells).expect("a profile fits in memory"),
            is_recursive: false,
        }
    }
}
