//! The instances of a graph, which give each node its data, and run.
//!
//! Nodes are tasks of other libraries, so an instance runs on the whole [`State`].

use parking_lot::MutexGuard;

use super::{Graph, GraphLibrary, GraphNode, NodeKind};
use crate::base::prelude::*;
use crate::device::{Core, Guard, State, lock_state, run_pending};
use crate::host::{Context, EngineEvent, Task};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Waiting,
    Running,
    Succeeded,
    Failed,
}

/// An instance of a graph.
pub struct GraphInstance {
    /// The program's user data.
    pub user_data: u64,
    graph: Id<Graph>,
    context: Id<Context>,
    /// For each node: a task, the argument of a function, or an instance.
    data: Vec<u64>,
    /// For each node. It is empty while the instance is not running.
    stages: Vec<Stage>,
    /// The instance and the node that run it, if it runs as a sub-graph.
    parent: Option<(Id<GraphInstance>, usize)>,
    _graph_use: Use,
}

objects!(GraphInstance = "graph instance");

impl GraphInstance {
    pub(super) fn is_running(&self) -> bool {
        !self.stages.is_empty()
    }

    /// Has the progress engine [advance] it.
    fn schedule(&self, core: &mut Core, id: Id<Self>) {
        core.host.push_event(self.context, EngineEvent::Library { object: id.raw(), code: 0 });
    }
}

impl GraphLibrary {
    pub fn instance_create(&mut self, _: &mut Core, id: Id<Graph>) -> Result<Id<GraphInstance>> {
        let Graph { context, nodes, most_instances, is_started, instances, .. } =
            self.graphs.get(id)?;
        require!(BadState, *is_started, "{id} is not started")?;
        require!(
            NoMemory,
            instances.len() < *most_instances as usize,
            "{id} has all of its {most_instances} instances"
        )?;
        let (data, _graph_use) = (vec![0; nodes.len()], instances.add(self.instances.next_id()));
        self.instances.insert(GraphInstance {
            user_data: 0,
            graph: id,
            context: *context,
            data,
            stages: Vec::new(),
            parent: None,
            _graph_use,
        })
    }

    pub fn instance(&mut self, _: &mut Core, id: Id<GraphInstance>) -> Result<&mut GraphInstance> {
        self.instances.get_mut(id)
    }

    pub fn instance_destroy(&mut self, _: &mut Core, id: Id<GraphInstance>) -> Result<()> {
        require!(
            InUse,
            !self.instances.get(id)?.is_running(),
            "{id} is running, and cannot be aborted"
        )?;
        self.instances.remove(id).map(drop)
    }

    /// Gives a node its data, if that `fits` the node's kind.
    fn set_data(
        &mut self,
        id: Id<GraphInstance>,
        node: Id<GraphNode>,
        data: u64,
        fits: impl FnOnce(&NodeKind) -> bool,
    ) -> Result<()> {
        let instance = self.instances.get(id)?;
        require!(BadState, !instance.is_running(), "{id} is running")?;
        let GraphNode { place, ref kind, .. } = *self.node_of(instance.graph, node)?;
        require!(NotPermitted, fits(kind), "{node} is of another kind, context or sub-graph")?;
        self.instances.get_mut(id).map(|instance| instance.data[place] = data)
    }

    pub fn instance_set_task(
        &mut self,
        core: &mut Core,
        id: Id<GraphInstance>,
        node: Id<GraphNode>,
        task: Id<Task>,
    ) -> Result<()> {
        let context = core.host.task(task)?.context;
        self.set_data(
            id,
            node,
            task.raw(),
            |kind| matches!(*kind, NodeKind::Task(own) if own == context),
        )
    }

    pub fn instance_set_argument(
        &mut self,
        _: &mut Core,
        id: Id<GraphInstance>,
        node: Id<GraphNode>,
        argument: u64,
    ) -> Result<()> {
        self.set_data(id, node, argument, |kind| matches!(kind, NodeKind::User(_)))
    }

    pub fn instance_set_sub_graph(
        &mut self,
        _: &mut Core,
        id: Id<GraphInstance>,
        node: Id<GraphNode>,
        inner: Id<GraphInstance>,
    ) -> Result<()> {
        let found = self.instances.get(inner)?;
        require!(NotPermitted, !found.is_running(), "{inner} is running")?;
        let graph = found.graph;
        self.set_data(
            id,
            node,
            inner.raw(),
            |kind| matches!(*kind, NodeKind::Graph(own) if own == graph),
        )
    }

    /// What the node at `place` runs, and its data, if all that it depends on has succeeded and nothing has failed.
    fn if_ready(&self, id: Id<GraphInstance>, place: usize) -> Option<(NodeKind, u64)> {
        let GraphInstance { graph, data, stages, .. } = self.instances.find(id)?;
        let node = self.nodes.find(*self.graphs.find(*graph)?.nodes.get(place)?)?;
        let is_ready = stages[place] == Stage::Waiting
            && node.after.iter().all(|&earlier| stages[earlier] == Stage::Succeeded)
            && !stages.contains(&Stage::Failed);
        is_ready.then(|| (node.kind.clone(), data[place]))
    }

    fn set_stage(&mut self, id: Id<GraphInstance>, place: usize, stage: Stage) {
        if let Some(own) =
            self.instances.find_mut(id).and_then(|instance| instance.stages.get_mut(place))
        {
            *own = stage;
        }
    }
}

fn library(state: &mut State) -> &mut GraphLibrary {
    state.library().0
}

fn ended(has_succeeded: bool) -> Stage {
    if has_succeeded { Stage::Succeeded } else { Stage::Failed }
}

/// Starts the tasks and sub-graphs that are ready. Returns the error of one that could not be started.
fn start_ready(state: &mut State, id: Id<GraphInstance>) -> Result<()> {
    let &GraphInstance { context, ref stages, .. } = library(state).instances.get(id)?;
    for place in 0..stages.len() {
        let started = match library(state).if_ready(id, place) {
            Some((NodeKind::Task(_), task)) => {
                let task = Id::from_raw(task);
                // An earlier submit of the program's may have deferred its report.
                state.core.host.task(task)?.is_report_deferred = false;
                state.task_submit(task, true, false).and_then(|()| {
                    state
                        .core
                        .host
                        .task(task)
                        .map(|task| task.listener = Some(Box::new((context, id.raw()))))
                })
            }
            Some((NodeKind::Graph(_), inner)) => {
                submit(state, Id::from_raw(inner), Some((id, place)))
            }
            Some((NodeKind::User(_), _)) | None => continue,
        };
        match started {
            Ok(()) => library(state).set_stage(id, place, Stage::Running),
            // A full context only delays its node.
            Err(error) if error.kind() == Again => {}
            Err(error) => {
                library(state).set_stage(id, place, Stage::Failed);
                return Err(error);
            }
        }
    }
    Ok(())
}

/// Starts the roots of an instance. Its user nodes and its callback run in progress calls.
pub fn submit_graph(state: &mut State, id: Id<GraphInstance>) -> Result<()> {
    submit(state, id, None)
}

fn submit(
    state: &mut State,
    id: Id<GraphInstance>,
    parent: Option<(Id<GraphInstance>, usize)>,
) -> Result<()> {
    let instance = library(state).instances.get_mut(id)?;
    require!(InUse, !instance.is_running(), "{id} is running already")?;
    (instance.stages, instance.parent) = (vec![Stage::Waiting; instance.data.len()], parent);
    let started = start_ready(state, id);
    let (library, core) = state.library::<GraphLibrary>();
    let instance = library.instances.get_mut(id)?;
    if started.is_err() && !instance.stages.contains(&Stage::Running) {
        instance.stages.clear();
        return started;
    }
    instance.schedule(core, id);
    Ok(())
}

/// Notes which tasks have been reported.
fn note_ended_tasks(state: &mut State, id: Id<GraphInstance>) -> Result<()> {
    let (GraphLibrary { graphs, nodes, instances }, core) = state.library();
    let GraphInstance { graph, data, stages, .. } = instances.get_mut(id)?;
    for ((stage, &data), &node) in stages.iter_mut().zip(&*data).zip(&graphs.get(*graph)?.nodes) {
        if let (Stage::Running, NodeKind::Task(_)) = (*stage, &nodes.get(node)?.kind) {
            match core.host.task(Id::from_raw(data)) {
                Ok(task) if task.is_in_flight() => {}
                task => *stage = ended(task.is_ok_and(|task| task.status.is_ok())),
            }
        }
    }
    Ok(())
}

/// Runs all of an instance that can run now, and reports its end. It is called without the lock.
pub(super) fn advance(id: Id<GraphInstance>) {
    let state = &mut lock_state();
    if let Err(error) = try_to_advance(state, id) {
        warn!("{id} cannot go on: {error}");
    }
    run_pending(state);
}

fn try_to_advance(state: &mut Guard, id: Id<GraphInstance>) -> Result<()> {
    note_ended_tasks(state, id)?;
    let places = 0..library(state).instances.get(id)?.stages.len();
    while let Some((place, function, argument)) =
        places.clone().find_map(|place| match library(state).if_ready(id, place)? {
            (NodeKind::User(function), argument) => Some((place, function, argument)),
            _ => None,
        })
    {
        library(state).set_stage(id, place, Stage::Running);
        let has_succeeded = MutexGuard::unlocked(state, || function(argument));
        library(state).set_stage(id, place, ended(has_succeeded));
    }
    if let Err(error) = start_ready(state, id) {
        warn!("a node of {id} cannot start: {error}");
    }

    let (library, core) = state.library::<GraphLibrary>();
    let instance = library.instances.get(id)?;
    if places.into_iter().any(|place| library.if_ready(id, place).is_some()) {
        instance.schedule(core, id);
        return Ok(());
    } else if instance.stages.contains(&Stage::Running) {
        return Ok(());
    }
    let (has_succeeded, graph) =
        (!instance.stages.contains(&Stage::Failed), library.graphs.get(instance.graph)?);
    let (parent, callback, user_data) =
        (instance.parent, graph.callback.clone(), [instance.user_data, graph.user_data]);
    library.instances.get_mut(id)?.stages.clear();
    if let Some((parent, place)) = parent {
        library.set_stage(parent, place, ended(has_succeeded));
        library.instances.get(parent)?.schedule(core, parent);
    } else if let Some(callback) = callback {
        MutexGuard::unlocked(state, || callback(id, has_succeeded, user_data));
    }
    Ok(())
}
