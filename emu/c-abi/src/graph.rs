//! `doca_graph.h`

use std::ffi::c_void;
use std::sync::Arc;

use dpa_abi::bindings as c;
use dpa_emu::{Context, Engine, Graph, GraphInstance, GraphNode, Id, NodeKind, Task, with};

use crate::argument::{Answer, Out, UserData, opaque, plain, required};

opaque!(Graph = doca_graph, GraphNode = doca_graph_node, GraphInstance = doca_graph_instance);
// The type of a user node's function is also that of a command's callback in `argp`.
plain!(c::doca_graph_completion_cb_t);

export! {
    fn doca_graph_create(pe: Id<Engine>, graph: Out<Id<Graph>>) {
        graph.set(with(|state| state.graph_create(pe))?)
    }

    fn doca_graph_destroy(graph: Id<Graph>) {
        with(|state| state.graph_destroy(graph))
    }

    fn doca_graph_set_conf(graph: Id<Graph>, on_success: c::doca_graph_completion_cb_t, on_error: c::doca_graph_completion_cb_t, count: u32) {
        let functions = [required(on_error)?, required(on_success)?];
        let callback = move |instance: Id<GraphInstance>, has_succeeded: bool, user_data: [u64; 2]| {
            let [instance_data, graph_data] = user_data.map(|data| UserData(data).to_c());
            // SAFETY: the program vouches for its function.
            unsafe { functions[usize::from(has_succeeded)](instance.to_c(), instance_data, graph_data) }
        };
        with(|state| state.graph_configure(graph, Arc::new(callback), count))
    }

    fn doca_graph_node_create_from_ctx(graph: Id<Graph>, ctx: Id<Context>, node: Out<Id<GraphNode>>) {
        node.set(with(|state| state.graph_add_node(graph, NodeKind::Task(ctx)))?)
    }

    fn doca_graph_node_create_from_user(graph: Id<Graph>, function: c::doca_graph_user_node_cb_t, node: Out<Id<GraphNode>>) {
        let function = required(function)?;
        // SAFETY: the program vouches for its function.
        let call = move |cookie: u64| unsafe { function(std::ptr::with_exposed_provenance_mut(cookie as usize)) == c::DOCA_SUCCESS };
        node.set(with(|state| state.graph_add_node(graph, NodeKind::User(Arc::new(call))))?)
    }

    fn doca_graph_node_create_from_graph(graph: Id<Graph>, sub_graph: Id<Graph>, node: Out<Id<GraphNode>>) {
        node.set(with(|state| state.graph_add_node(graph, NodeKind::Graph(sub_graph)))?)
    }

    fn doca_graph_add_dependency(graph: Id<Graph>, first: Id<GraphNode>, second: Id<GraphNode>) {
        with(|state| state.graph_add_dependency(graph, first, second))
    }

    fn doca_graph_start(graph: Id<Graph>) {
        with(|state| state.graph_start(graph))
    }

    fn doca_graph_stop(graph: Id<Graph>) {
        with(|state| state.graph_stop(graph))
    }

    fn doca_graph_set_user_data(graph: Id<Graph>, user_data: UserData) {
        with(|state| state.graph(graph).map(|graph| graph.user_data = user_data.0))
    }

    fn doca_graph_get_user_data(graph: Id<Graph>, user_data: Out<UserData>) {
        user_data.set(UserData(with(|state| Ok(state.graph(graph)?.user_data))?))
    }

    fn doca_graph_instance_create(graph: Id<Graph>, instance: Out<Id<GraphInstance>>) {
        instance.set(with(|state| state.instance_create(graph))?)
    }

    fn doca_graph_instance_destroy(instance: Id<GraphInstance>) {
        with(|state| state.instance_destroy(instance))
    }

    fn doca_graph_instance_set_ctx_node_data(instance: Id<GraphInstance>, node: Id<GraphNode>, task: Id<Task>) {
        with(|state| state.instance_set_task(instance, node, task))
    }

    fn doca_graph_instance_set_user_node_data(instance: Id<GraphInstance>, node: Id<GraphNode>, cookie: *mut c_void) {
        with(|state| state.instance_set_argument(instance, node, cookie.expose_provenance() as u64))
    }

    fn doca_graph_instance_set_sub_graph_node_data(instance: Id<GraphInstance>, node: Id<GraphNode>, inner: Id<GraphInstance>) {
        with(|state| state.instance_set_sub_graph(instance, node, inner))
    }

    fn doca_graph_instance_set_user_data(instance: Id<GraphInstance>, user_data: UserData) {
        with(|state| state.instance(instance).map(|instance| instance.user_data = user_data.0))
    }

    fn doca_graph_instance_get_user_data(instance: Id<GraphInstance>, user_data: Out<UserData>) {
        user_data.set(UserData(with(|state| Ok(state.instance(instance)?.user_data))?))
    }

    fn doca_graph_instance_submit(instance: Id<GraphInstance>) {
        with(|state| state.instance_submit(instance))
    }
}
