//! DOCA's graphs: tasks, callbacks and other graphs that run in the order of their dependencies.

mod instance;

use std::any::Any;
use std::sync::Arc;

pub use instance::{GraphInstance, submit_graph};

use crate::base::prelude::*;
use crate::device::{Core, Library, LibraryId, Reported, Start};
use crate::host::{Context, ContextState, Engine};

/// The function of a user node. It gets the node's data, and says whether it has succeeded.
pub type UserFunction = Arc<dyn Fn(u64) -> bool + Send + Sync>;
/// What is told that an instance has ended. It gets whether that has succeeded, and the user data of the
/// instance and of the graph.
pub type GraphCallback = Arc<dyn Fn(Id<GraphInstance>, bool, [u64; 2]) + Send + Sync>;

/// What a node runs.
#[derive(Clone)]
pub enum NodeKind {
    /// A task of this context.
    Task(Id<Context>),
    /// A function of the program's.
    User(UserFunction),
    /// An instance of this graph.
    Graph(Id<Graph>),
}

/// A node of a graph.
pub struct GraphNode {
    graph: Id<Graph>,
    /// Its place among the graph's nodes.
    place: usize,
    kind: NodeKind,
    /// The places of the nodes that must succeed before it.
    after: Vec<usize>,
    _sub_graph_use: Option<Use>,
}

/// A graph, from which instances are made.
pub struct Graph {
    /// The program's user data.
    pub user_data: u64,
    /// The program never sees it. The events of the instances reach the progress engine through it.
    context: Id<Context>,
    nodes: Vec<Id<GraphNode>>,
    callback: Option<GraphCallback>,
    most_instances: u32,
    is_started: bool,
    instances: Users,
    /// The nodes of other graphs that run it.
    parents: Users,
}

objects!(Graph = "graph", GraphNode = "graph node");

#[derive(Default)]
pub struct GraphLibrary {
    graphs: Table<Graph>,
    nodes: Table<GraphNode>,
    instances: Table<GraphInstance>,
}

impl LibraryId for GraphLibrary {
    const ID: u8 = 6;
}

impl GraphLibrary {
    pub fn graph_create(&mut self, core: &mut Core, engine: Id<Engine>) -> Result<Id<Graph>> {
        core.host.engine(engine)?;
        let context = core.host.context_create(Self::ID, self.graphs.next_id())?;
        core.host.engine_connect(engine, context)?;
        let (nodes, instances, parents) = Default::default();
        let graph = Graph {
            user_data: 0,
            context,
            nodes,
            callback: None,
            most_instances: 0,
            is_started: false,
            instances,
            parents,
        };
        self.graphs.insert(graph)
    }

    pub fn graph(&mut self, _: &mut Core, id: Id<Graph>) -> Result<&mut Graph> {
        self.graphs.get_mut(id)
    }

    fn unstarted(&mut self, id: Id<Graph>) -> Result<&mut Graph> {
        let graph = self.graphs.get_mut(id)?;
        require!(BadState, !graph.is_started, "{id} is started: this needs it stopped")
            .map(|()| graph)
    }

    pub fn graph_configure(
        &mut self,
        _: &mut Core,
        id: Id<Graph>,
        callback: GraphCallback,
        instances: u32,
    ) -> Result<()> {
        InvalidValue.unless(instances > 0, "a graph needs room for at least one instance")?;
        let graph = self.unstarted(id)?;
        (graph.callback, graph.most_instances) = (Some(callback), instances);
        Ok(())
    }

    pub fn graph_add_node(
        &mut self,
        core: &mut Core,
        id: Id<Graph>,
        kind: NodeKind,
    ) -> Result<Id<GraphNode>> {
        let place = self.unstarted(id)?.nodes.len();
        let _sub_graph_use = match kind {
            NodeKind::Task(context) => core.host.context(context).map(|_| None)?,
            NodeKind::User(_) => None,
            NodeKind::Graph(sub_graph) => {
                require!(
                    NotPermitted,
                    !self.contains(sub_graph, id),
                    "{id} would be a node of itself"
                )?;
                let Graph { is_started, parents, .. } = self.graphs.get(sub_graph)?;
                require!(BadState, *is_started, "{sub_graph} is not started")?;
                Some(parents.add(id))
            }
        };
        let node = self.nodes.insert(GraphNode {
            graph: id,
            place,
            kind,
            after: Vec::new(),
            _sub_graph_use,
        })?;
        self.graphs.get_mut(id)?.nodes.push(node);
        Ok(node)
    }

    /// Whether `inner` is `outer`, or one of its sub-graphs at any depth.
    fn contains(&self, outer: Id<Graph>, inner: Id<Graph>) -> bool {
        let nodes = self.graphs.find(outer).into_iter().flat_map(|graph| &graph.nodes);
        let mut kinds = nodes.filter_map(|&node| Some(&self.nodes.find(node)?.kind));
        outer == inner || kinds.any(|kind| matches!(*kind, NodeKind::Graph(sub_graph) if self.contains(sub_graph, inner)))
    }

    fn node_of(&self, graph: Id<Graph>, id: Id<GraphNode>) -> Result<&GraphNode> {
        let node = self.nodes.get(id)?;
        require!(
            NotPermitted,
            node.graph == graph,
            "{id} belongs to {}, not to {graph}",
            node.graph
        )
        .map(|()| node)
    }

    /// Makes `second` wait for `first`.
    pub fn graph_add_dependency(
        &mut self,
        _: &mut Core,
        id: Id<Graph>,
        first: Id<GraphNode>,
        second: Id<GraphNode>,
    ) -> Result<()> {
        self.unstarted(id)?;
        let (from, to) = (self.node_of(id, first)?.place, self.node_of(id, second)?.place);
        let nodes = &self.graphs.get(id)?.nodes;
        let (mut is_earlier, mut unvisited) = (vec![false; nodes.len()], vec![from]);
        while let Some(place) = unvisited.pop() {
            if !std::mem::replace(&mut is_earlier[place], true) {
                unvisited.extend(&self.nodes.get(nodes[place])?.after);
            }
        }
        require!(
            NotPermitted,
            !is_earlier[to],
            "{second} cannot come after {first}: that would form a cycle"
        )?;
        self.nodes.get_mut(second).map(|node| node.after.push(from))
    }

    pub fn graph_start(&mut self, core: &mut Core, id: Id<Graph>) -> Result<()> {
        let (graph, mut has_task) = (self.graphs.get_mut(id)?, false);
        for &node in &graph.nodes {
            if let NodeKind::Task(context) = self.nodes.get(node)?.kind {
                let Context { state, owner, .. } = core.host.context(context)?;
                require!(
                    BadState,
                    *state == ContextState::Running,
                    "{owner}, which {node} uses, is not running"
                )?;
                has_task = true;
            }
        }
        require!(BadState, has_task, "{id} needs at least one context node")?;
        require!(
            BadState,
            graph.callback.is_some(),
            "{id} has no callbacks: call doca_graph_set_conf"
        )?;
        graph.is_started = true;
        Ok(())
    }

    pub fn graph_stop(&mut self, _: &mut Core, id: Id<Graph>) -> Result<()> {
        let graph = self.graphs.get_mut(id)?;
        graph.instances.check_unused(id).map(|()| graph.is_started = false)
    }

    pub fn graph_destroy(&mut self, core: &mut Core, id: Id<Graph>) -> Result<()> {
        let graph = self.unstarted(id)?;
        graph.parents.check_unused(id)?;
        core.host.context_destroy(graph.context)?;
        self.graphs
            .remove(id)?
            .nodes
            .into_iter()
            .try_for_each(|node| self.nodes.remove(node).map(drop))
    }
}

impl Library for GraphLibrary {
    fn start(&mut self, _: &mut Core, _: u64) -> Result<Start> {
        Err(InvalidValue.because("a graph is no context"))
    }

    fn stop(&mut self, _: &mut Core, _: u64) -> Result<Option<Box<dyn Any>>> {
        Ok(None)
    }

    fn report(&mut self, _: &mut Core, object: u64, _: u8) -> Result<Reported> {
        let id = Id::from_raw(object);
        let is_running = self.instances.get(id)?.is_running();
        Ok(if is_running {
            Reported::Call(Box::new(move || instance::advance(id)))
        } else {
            Reported::Stale
        })
    }

    fn census(&self) -> Vec<(&'static str, usize)> {
        vec![self.graphs.census(), self.instances.census()]
    }
}
