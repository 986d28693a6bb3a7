/* search/tree: how fast one kernel follows the pointers of a one-way clone, and of the same tree
 * laid out depth first by hand. */
#include "data.cuh"

#include <algorithm>

constexpr uint32_t NODES = 4000000, LOOKUPS = 1 << 23;

struct Node {
    Node *left, *right;
    uint64_t key, value;
};

using Nodes = std::vector<std::unique_ptr<Node>>;

static void node_shape(um_walk *walk, const void *object, const void *context) {
    const Node *node = (const Node *)object;
    UM_STRUCTS(walk, node->left, 1, node_shape, context);
    UM_STRUCTS(walk, node->right, 1, node_shape, context);
}

static Nodes shuffled_nodes() {
    Nodes nodes(NODES);
    for (size_t i = 0; i < NODES; i++) {
        nodes[i] = std::make_unique<Node>();
        std::swap(nodes[i], nodes[bench_random() % (i + 1)]);
    }
    return nodes;
}

/* A random root for each range of keys gives the trees that inserting in random order gives. */
static Node *link_keys(const Nodes &nodes, uint32_t low, uint32_t high) {
    if (low == high)
        return nullptr;
    uint32_t key = low + (uint32_t)(bench_random() % (high - low));
    *nodes[key] = {link_keys(nodes, low, key), link_keys(nodes, key + 1, high), key, scramble(key)};
    return nodes[key].get();
}

/* Appends the tree to `image`, and returns where its root will be once that is at `device`. */
static Node *lay_out(const Node *node, std::vector<Node> &image, Node *device) {
    if (!node)
        return nullptr;
    size_t place = image.size();
    image.push_back(*node);
    Node *left = lay_out(node->left, image, device), *right = lay_out(node->right, image, device);
    image[place].left = left;
    image[place].right = right;
    return device + place;
}

static __device__ uint32_t key_sought(size_t lookup) {
    return random_bits(lookup, 1) % NODES;
}

static void search(const Node *root, uint64_t *values) {
    for_each_index(LOOKUPS, [=] __device__(size_t i) {
        uint64_t key = key_sought(i);
        const Node *node = root;
        while (node && node->key != key)
            node = key < node->key ? node->left : node->right;
        values[i] = node ? node->value : 0;
    });
}

void bench_search(const bench_case *self) {
    Nodes nodes = shuffled_nodes();
    const Node *root = link_keys(nodes, 0, NODES);
    um_clone_options options = {};
    options.size = sizeof options;
    options.one_way = 1;
    Arena arena;
    void *clone = um_clone_with(arena, root, 1, sizeof *root, node_shape, nullptr, &options);
    UM_MADE(clone);
    UM(um_to_device(arena, nullptr));

    DeviceArray<uint64_t> results(LOOKUPS);
    uint64_t *values = results.data;
    Contest contest(self);
    contest.spoil = [&] { results.spoil(); };
    contest.check = [=] {
        REQUIRE_ALL(LOOKUPS,
                    [=] __device__(size_t i) { return values[i] == scramble(key_sought(i)); });
    };
    if (!contest.ours([=] { search((const Node *)clone, values); }))
        return;

    DeviceArray<Node> by_hand(NODES);
    std::vector<Node> image;
    image.reserve(NODES);
    lay_out(root, image, by_hand.data);
    by_hand.copy(image.data());
    contest.against({{"by-hand", {[&] { search(by_hand.data, values); }}}});
}
