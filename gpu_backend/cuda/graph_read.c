// Reads a captured CUDA graph into an sf_graph.
#include "base/array.h"
#include "gpu_backend/cuda/graph.h"

#include <stdlib.h>
#include <string.h>

enum { UNSEEN = -1, NO_WORK = -2 };

// A node of the source. `handle` comes first, to sort and search by.
typedef struct vertex {
    CUgraphNode handle;
    size_t first_link, next_link;  // 1 + the index of a link into it; 0 ends the list
    int32_t position;              // in the result, or UNSEEN, or NO_WORK for an empty node
    size_t first_edge, edge_count; // what an empty node passes on to those that wait for it
} vertex;

typedef struct link {
    vertex *from;
    size_t next;
} link;

typedef struct reader {
    CUgraphNode *handles, *from, *to;
    CUgraphEdgeData *edge_data;
    size_t node_count, edge_count;
    vertex *vertices, **stack;
    link *links;
    sf_graph *graph;
} reader;

static int compare_handles(const void *a, const void *b) {
    uintptr_t left = (uintptr_t) * (const CUgraphNode *)a;
    uintptr_t right = (uintptr_t) * (const CUgraphNode *)b;
    return (left > right) - (left < right);
}

static vertex *find(const reader *r, CUgraphNode handle) {
    return bsearch(&handle, r->vertices, r->node_count, sizeof *r->vertices, compare_handles);
}

static bool fetch(reader *r, CUgraph source, sf_error *error) {
    if (!SF_CU(error, cuGraphGetNodes, source, NULL, &r->node_count) ||
        !SF_CU(error, cuGraphGetEdges_v2, source, NULL, NULL, NULL, &r->edge_count))
        return false;
    size_t nodes = r->node_count + 1, edges = r->edge_count + 1;
    r->handles = calloc(nodes, sizeof *r->handles);
    r->vertices = calloc(nodes, sizeof *r->vertices);
    r->stack = calloc(nodes, sizeof *r->stack);
    r->graph->nodes = calloc(nodes, sizeof *r->graph->nodes);
    r->from = calloc(edges, sizeof *r->from);
    r->to = calloc(edges, sizeof *r->to);
    r->edge_data = calloc(edges, sizeof *r->edge_data);
    r->links = calloc(edges, sizeof *r->links);
    if (!r->handles || !r->vertices || !r->stack || !r->graph->nodes || !r->from || !r->to ||
        !r->edge_data || !r->links)
        return sf_no_memory(error);
    return (r->node_count == 0 ||
            SF_CU(error, cuGraphGetNodes, source, r->handles, &r->node_count)) &&
           (r->edge_count == 0 ||
            SF_CU(error, cuGraphGetEdges_v2, source, r->from, r->to, r->edge_data, &r->edge_count));
}

static void link_vertices(reader *r) {
    for (size_t i = 0; i < r->node_count; i++)
        r->vertices[i] = (vertex){.handle = r->handles[i], .position = UNSEEN};
    qsort(r->vertices, r->node_count, sizeof *r->vertices, compare_handles);
    for (size_t i = r->edge_count; i-- > 0;) {
        vertex *to = find(r, r->to[i]);
        r->links[i] = (link){find(r, r->from[i]), to->first_link};
        to->first_link = to->next_link = i + 1;
    }
}

// Attributes are asked for by number, since the driver and the model's libraries may know some
// that the Toolkit of this build does not.
enum { ATTRIBUTE_IDS = 32 };

// All others are kept. These belong to the policy, to the stream or to the graph's edges.
static bool is_left_out(CUlaunchAttributeID id) {
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE: return true;
    default: return false;
    }
}

static bool read_attributes(CUgraphNode handle, sf_node *node, sf_error *error) {
    static const char unset[sizeof(CUlaunchAttributeValue)];
    size_t capacity = 0;
    for (int id = 0; id < ATTRIBUTE_IDS; id++) {
        CUlaunchAttribute attribute = {.id = (CUlaunchAttributeID)id, .value.pad = {0}};
        if (is_left_out(attribute.id)) continue;
        CUresult result =
            sf_cuda.cuGraphKernelNodeGetAttribute(handle, attribute.id, &attribute.value);
        // What a driver or a GPU does not know cannot have been set.
        if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_NOT_SUPPORTED) continue;
        if (!sf_cuda_check(result, "cuGraphKernelNodeGetAttribute", error)) return false;
        if (memcmp(attribute.value.pad, unset, sizeof unset) == 0) continue;
        if (!SF_RESERVE(node->attributes, capacity, node->attribute_count + 1))
            return sf_no_memory(error);
        node->attributes[node->attribute_count++] = attribute;
    }
    return true;
}

static bool read_kernel(CUgraphNode handle, sf_node *node, sf_error *error) {
    CUDA_KERNEL_NODE_PARAMS *kernel = &node->kernel;
    if (!SF_CU(error, cuGraphKernelNodeGetParams, handle, kernel)) return false;
    if (!kernel->func && !SF_CU(error, cuKernelGetFunction, &kernel->func, kernel->kern))
        return false;
    kernel->kern = NULL;
    return read_attributes(handle, node, error);
}

static const char *objection(CUgraphNodeType type) {
    switch (type) {
    case CU_GRAPH_NODE_TYPE_HOST: return "it calls back to the host; move that call out of the job";
    case CU_GRAPH_NODE_TYPE_GRAPH: return "it is a child graph; enqueue its work directly";
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        return "it records or waits for an event outside the job; leave the event out";
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return "it allocates or frees memory; allocate beforehand, give cuBLAS a workspace "
               "(cublasSetWorkspace), and leave PyTorch its native allocator";
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return "it is conditional, and a job's stages must be known in advance";
    default: return "it is no kernel, copy or memset";
    }
}

static bool read_node(CUgraphNode handle, CUgraphNodeType type, sf_node *node, sf_error *error) {
    switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL: node->kind = SF_KERNEL; return read_kernel(handle, node, error);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        node->kind = SF_COPY;
        return SF_CU(error, cuGraphMemcpyNodeGetParams, handle, &node->copy);
    case CU_GRAPH_NODE_TYPE_MEMSET:
        node->kind = SF_MEMSET;
        return SF_CU(error, cuGraphMemsetNodeGetParams, handle, &node->fill);
    default: return sf_bad_input(error, "%s", objection(type));
    }
}

// The edges from `first` on lead to one node. Of two from the same node, a full one is kept.
static bool add_edge(sf_graph *graph, size_t first, sf_edge edge) {
    for (size_t i = first; i < graph->edge_count; i++) {
        if (graph->edges[i].from != edge.from) continue;
        graph->edges[i].data = (CUgraphEdgeData){0};
        return true;
    }
    if (!SF_RESERVE(graph->edges, graph->edge_capacity, graph->edge_count + 1)) return false;
    graph->edges[graph->edge_count++] = edge;
    return true;
}

static bool add_edges(reader *r, vertex *v) {
    sf_graph *graph = r->graph;
    v->first_edge = graph->edge_count;
    for (size_t at = v->first_link; at; at = r->links[at - 1].next) {
        const vertex *from = r->links[at - 1].from;
        if (from->position != NO_WORK &&
            !add_edge(graph, v->first_edge, (sf_edge){from->position, r->edge_data[at - 1]}))
            return false;
        for (size_t i = 0; from->position == NO_WORK && i < from->edge_count; i++)
            if (!add_edge(graph, v->first_edge, (sf_edge){graph->edges[from->first_edge + i].from}))
                return false;
    }
    v->edge_count = graph->edge_count - v->first_edge;
    return true;
}

// Appends a vertex whose predecessors are all placed.
static bool place(reader *r, vertex *v, sf_error *error) {
    CUgraphNodeType type;
    if (!SF_CU(error, cuGraphNodeGetType, v->handle, &type)) return false;
    if (!add_edges(r, v)) return sf_no_memory(error);
    v->position = type == CU_GRAPH_NODE_TYPE_EMPTY ? NO_WORK : r->graph->node_count++;
    if (v->position == NO_WORK) return true;
    sf_node *node = &r->graph->nodes[v->position];
    node->first_edge = v->first_edge;
    node->edge_count = v->edge_count;
    return read_node(v->handle, type, node, error) ||
           sf_fail_at(error, "node %d of its CUDA graph cannot be sliced", v->position);
}

// Depth first through its predecessors, so nodes that the driver lists in a valid order keep it.
static bool place_with_predecessors(reader *r, vertex *last, sf_error *error) {
    size_t depth = 0;
    if (last->position == UNSEEN) r->stack[depth++] = last;
    while (depth > 0) {
        vertex *v = r->stack[depth - 1];
        if (!v->next_link) {
            if (!place(r, v, error)) return false;
            depth--;
            continue;
        }
        const link *next = &r->links[v->next_link - 1];
        v->next_link = next->next;
        if (next->from->position != UNSEEN) continue;
        if (depth == r->node_count) return sf_bad_input(error, "its CUDA graph has a cycle");
        r->stack[depth++] = next->from;
    }
    return true;
}

static bool read_all(reader *r, CUgraph source, sf_error *error) {
    if (!fetch(r, source, error)) return false;
    link_vertices(r);
    for (size_t i = 0; i < r->node_count; i++)
        if (!place_with_predecessors(r, find(r, r->handles[i]), error)) return false;
    return r->graph->node_count > 0 ||
           sf_bad_input(error, "its CUDA graph is empty; does it run on the GPU, and on the stream "
                               "that is captured?");
}

bool sf_graph_read(CUgraph source, sf_graph *graph, sf_error *error) {
    reader r = {.graph = graph};
    bool read = read_all(&r, source, error);
    free(r.handles);
    free(r.from);
    free(r.to);
    free(r.edge_data);
    free(r.vertices);
    free(r.stack);
    free(r.links);
    return read;
}
