/* Graphs: tasks, functions and other graphs that run in the order of their dependencies. */
#ifndef DPA_RS_DOCA_GRAPH_H
#define DPA_RS_DOCA_GRAPH_H

#include <stddef.h>
#include <stdint.h>

#include <doca_error.h>
#include <doca_types.h>

DOCA_BEGIN_C

struct doca_ctx;
struct doca_graph;
struct doca_graph_instance;
struct doca_graph_node;
struct doca_pe;
struct doca_task;

/* Is told that an instance has ended. */
typedef void (*doca_graph_completion_cb_t)(
	struct doca_graph_instance *instance, union doca_data instance_data, union doca_data graph_data);

/* The function of a user node. An error fails the instance. */
typedef doca_error_t (*doca_graph_user_node_cb_t)(void *cookie);

/* Creates an empty graph, whose instances the progress engine runs. */
doca_error_t doca_graph_create(struct doca_pe *pe, struct doca_graph **graph);

/* Frees a stopped graph, and its nodes. */
doca_error_t doca_graph_destroy(struct doca_graph *graph);

/* Sets the callbacks, and how many instances there can be. */
doca_error_t doca_graph_set_conf(
	struct doca_graph *graph, doca_graph_completion_cb_t on_success, doca_graph_completion_cb_t on_error,
	uint32_t count);

/* Adds a node that runs a task of this context. The task's own callbacks are not called. */
doca_error_t doca_graph_node_create_from_ctx(
	struct doca_graph *graph, const struct doca_ctx *ctx, struct doca_graph_node **node);

/* Adds a node that calls a function. */
doca_error_t doca_graph_node_create_from_user(
	struct doca_graph *graph, doca_graph_user_node_cb_t function, struct doca_graph_node **node);

/* Adds a node that runs an instance of another graph, which must be started. */
doca_error_t doca_graph_node_create_from_graph(
	struct doca_graph *graph, struct doca_graph *sub_graph, struct doca_graph_node **node);

/* Makes `second` wait for `first`. A cycle is refused. */
doca_error_t doca_graph_add_dependency(
	struct doca_graph *graph, struct doca_graph_node *first, struct doca_graph_node *second);

/* Starts the graph. It needs a node with a task, and the contexts of such nodes must be running. */
doca_error_t doca_graph_start(struct doca_graph *graph);

/* Stops the graph. Its instances must have been destroyed. */
doca_error_t doca_graph_stop(struct doca_graph *graph);

/* Set and return a value of the program's choice, which the callbacks get. */
doca_error_t doca_graph_set_user_data(struct doca_graph *graph, union doca_data user_data);
doca_error_t doca_graph_get_user_data(const struct doca_graph *graph, union doca_data *user_data);

/* Creates an instance of a started graph. */
doca_error_t doca_graph_instance_create(const struct doca_graph *graph, struct doca_graph_instance **instance);

/* Frees an instance that is not running. */
doca_error_t doca_graph_instance_destroy(struct doca_graph_instance *instance);

/* Gives a node its task. */
doca_error_t doca_graph_instance_set_ctx_node_data(
	struct doca_graph_instance *instance, struct doca_graph_node *node, struct doca_task *task);

/* Gives a node the argument of its function. */
doca_error_t doca_graph_instance_set_user_node_data(
	struct doca_graph_instance *instance, struct doca_graph_node *node, void *cookie);

/* Gives a node the instance of its sub-graph. */
doca_error_t doca_graph_instance_set_sub_graph_node_data(
	struct doca_graph_instance *instance, struct doca_graph_node *node, struct doca_graph_instance *inner);

/* Set and return a value of the program's choice, which the callbacks get. */
doca_error_t doca_graph_instance_set_user_data(struct doca_graph_instance *instance, union doca_data user_data);
doca_error_t doca_graph_instance_get_user_data(
	const struct doca_graph_instance *instance, union doca_data *user_data);

/* Runs the instance. After a failure no new node starts, and the error callback follows those in flight. */
doca_error_t doca_graph_instance_submit(struct doca_graph_instance *instance);

DOCA_END_C

#endif
