/* step/: one turn of a loop whose model stays on the device. The host sends an input, a short
 * kernel mixes that and one of the tables into the state, and the host fetches an output. */
#include "contest.cuh"

#include <cstring>

constexpr size_t STATE = (16 << 20) / sizeof(uint32_t), TABLES = 64; /* each as long as the state */
constexpr int STEPS = 100;                                           /* in one timed run */

struct Model {
    uint32_t *tables, *state, *input, *output;
    uint32_t inputs, outputs; /* powers of two */
};

static void model_shape(um_walk *walk, const void *object, const void *) {
    const Model *model = (const Model *)object;
    UM_ARRAY(walk, model->tables, TABLES * STATE);
    UM_ARRAY(walk, model->state, STATE);
    UM_ARRAY(walk, model->input, model->inputs);
    UM_ARRAY(walk, model->output, model->outputs);
}

static __global__ void advance(const Model *shared) {
    Model model = *shared;
    size_t i = thread_id(), table = model.input[0] % TABLES;
    uint32_t value =
        model.state[i] + model.tables[table * STATE + i] + model.input[i & (model.inputs - 1)];
    model.state[i] = value;
    if (i < model.outputs)
        model.output[i] = value;
}

static void start_afresh(const Model *model) {
    for_each_index(TABLES * STATE, [=] __device__(size_t i) {
        model->tables[i] = random_bits(i, 1);
        if (i < STATE)
            model->state[i] = 0;
    });
}

/* The host's side of the loop, which is the same for all sides. */
struct Loop {
    std::vector<uint32_t> input, output;
    uint32_t steps = 0, seen = 0;

    Loop(size_t inputs, size_t outputs) : input(inputs), output(outputs) {
        for (uint32_t &word : input)
            word = (uint32_t)bench_random();
    }
    size_t input_bytes() const {
        return input.size() * sizeof(uint32_t);
    }
    size_t output_bytes() const {
        return output.size() * sizeof(uint32_t);
    }
    Model with(uint32_t *tables, uint32_t *state, uint32_t *in, uint32_t *out) const {
        return {tables, state, in, out, (uint32_t)input.size(), (uint32_t)output.size()};
    }

    Work step(const Model *model, Work send, Work fetch) {
        return [=] {
            input.front() = input.back() = ++steps;
            send();
            advance<<<STATE / THREADS, THREADS>>>(model);
            fetch();
            seen += output.front();
        };
    }

    /* Replays the steps for one element of the output. */
    void check_element(size_t i) const {
        uint32_t value = 0, total = 0;
        for (uint32_t step = 1; step <= steps; step++) {
            bool changes = i == 0 || i == input.size() - 1;
            value += random_bits(step % TABLES * STATE + i, 1) + (changes ? step : input[i]);
            total += value;
        }
        REQUIRE(output[i] == value && (i > 0 || seen == total));
    }

    void enter(Contest &contest, const Model *model) {
        contest.calls = STEPS;
        contest.enough_ms = 100;
        contest.spoil = [=] { start_afresh(model), steps = seen = 0; };
        contest.check = [=] {
            for (size_t i = 0; i < output.size(); i += 997)
                check_element(i);
            check_element(output.size() - 1);
        };
    }
};

/* Copies straight from the host's memory, or through a pinned buffer. */
static void against_by_hand(Contest &contest, Loop &loop) {
    DeviceArray<uint32_t> tables(TABLES * STATE), state(STATE), input(loop.input.size()),
        output(loop.output.size());
    DeviceArray<Model> model({loop.with(tables.data, state.data, input.data, output.data)});
    std::shared_ptr<void> pinned = pinned_memory(loop.input_bytes());
    auto send = [&](const void *from) {
        CUDA(cudaMemcpyAsync(input.data, from, loop.input_bytes(), cudaMemcpyHostToDevice));
    };
    auto fetch = [&](void *to) {
        CUDA(cudaMemcpyAsync(to, output.data, loop.output_bytes(), cudaMemcpyDeviceToHost));
        CUDA(cudaStreamSynchronize(nullptr));
    };
    Work sends[] = {[&] { send(loop.input.data()); },
                    [&] { send(memcpy(pinned.get(), loop.input.data(), loop.input_bytes())); }};
    Work fetches[] = {[&] { fetch(loop.output.data()); },
                      [&] {
                          fetch(pinned.get());
                          memcpy(loop.output.data(), pinned.get(), loop.output_bytes());
                      }};
    Peer peer = {"by-hand", {}};
    for (const Work &one_send : sends)
        for (const Work &one_fetch : fetches)
            peer.variants.push_back(loop.step(model.data, one_send, one_fetch));
    loop.enter(contest, model.data);
    contest.against({peer});
}

void bench_step_read(const bench_case *self) {
    Loop loop(64 / sizeof(uint32_t), 8 / sizeof(uint32_t));
    Arena arena;
    auto words = [&](size_t count) {
        void *memory = um_malloc(arena, count * sizeof(uint32_t));
        UM_MADE(memory);
        return (uint32_t *)memory;
    };
    uint32_t *input = words(loop.input.size()), *output = words(loop.output.size());
    Model *model = (Model *)words(sizeof(Model) / sizeof(uint32_t));
    *model = loop.with(words(TABLES * STATE), words(STATE), input, output);
    UM(um_to_device(arena, nullptr));

    Contest contest(self);
    loop.enter(contest, model);
    if (contest.ours(loop.step(
            model, [&] { UM(um_write(arena, input, loop.input.data(), 64, nullptr)); },
            [&] { UM(um_read(arena, loop.output.data(), output, 8, nullptr)); })))
        against_by_hand(contest, loop);
}

void bench_step_part(const bench_case *self) {
    constexpr size_t BYTES = 1 << 20;
    Loop loop(BYTES / sizeof(uint32_t), BYTES / sizeof(uint32_t));
    std::vector<uint32_t> tables(TABLES * STATE), state(STATE);
    Model original = loop.with(tables.data(), state.data(), loop.input.data(), loop.output.data());
    Arena arena;
    Model *model = (Model *)um_clone(arena, &original, 1, sizeof original, model_shape, nullptr);
    UM_MADE(model);
    UM(um_to_device(arena, nullptr));

    Contest contest(self);
    loop.enter(contest, model);
    if (contest.ours(loop.step(
            model, [&] { UM(um_clone_push_part(arena, model, original.input, BYTES, nullptr)); },
            [&] { UM(um_clone_pull_part(arena, model, original.output, BYTES, nullptr)); })))
        against_by_hand(contest, loop);
}
