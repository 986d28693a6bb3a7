/* cereal's binary archive, on the types that suit it: vectors, and nodes that own their children.
 * It computes no checksum and tracks no sharing, and freeing the last result is not timed. */
#include "cereal.h"

#include <algorithm>
#include <cereal/archives/binary.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/vector.hpp>
#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <unistd.h>

namespace {

/* cereal asks its stream for each member alone, and std::ifstream is slow to give a few bytes. */
class quick_file : public std::streambuf {
  public:
    explicit quick_file(const char *path) : file(open(path, O_RDONLY)) {}
    ~quick_file() override {
        close(file);
    }

  private:
    int file;
    char buffer[128 << 10];

    int_type underflow() override {
        ssize_t got = read(file, buffer, sizeof buffer);
        MUST(got > 0);
        setg(buffer, buffer, buffer + got);
        return traits_type::to_int_type(*buffer);
    }

    std::streamsize xsgetn(char *to, std::streamsize bytes) override {
        if (bytes > egptr() - gptr())
            return std::streambuf::xsgetn(to, bytes);
        std::memcpy(to, gptr(), static_cast<size_t>(bytes));
        gbump(static_cast<int>(bytes));
        return bytes;
    }
};

template <typename T>
struct job {
    const char *path;
    T value;
};

/* Leaves in j.value what was loaded. */
template <typename T>
double time_loads(job<T> &j) {
    {
        std::ofstream file(j.path, std::ios::binary);
        cereal::BinaryOutputArchive{file}(j.value);
        MUST(file.flush());
    }
    auto discard = [](void *state) { static_cast<job<T> *>(state)->value = T(); };
    auto load = [](void *state) {
        quick_file file(static_cast<job<T> *>(state)->path);
        std::istream stream(&file);
        cereal::BinaryInputArchive{stream}(static_cast<job<T> *>(state)->value);
    };
    return bench_time(discard, load, &j);
}

struct node {
    std::unique_ptr<node> left, right;
    uint64_t key;

    template <typename Archive>
    void serialize(Archive &archive) {
        archive(key, left, right);
    }
};

std::unique_ptr<node> convert(const bench_node *from) {
    return std::unique_ptr<node>(
        from ? new node{convert(from->left), convert(from->right), from->key} : nullptr);
}

bool is_equal(const node *a, const bench_node *b) {
    if (!a || !b)
        return !a && !b;
    return a->key == b->key && is_equal(a->left.get(), b->left) &&
           is_equal(a->right.get(), b->right);
}

} // namespace

double bench_cereal_rows(const char *path, float *const *rows, size_t count, size_t width) {
    job<std::vector<std::vector<float>>> j = {path, {}};
    for (size_t i = 0; i < count; i++)
        j.value.emplace_back(rows[i], rows[i] + width);
    double ms = time_loads(j);
    MUST(j.value.size() == count);
    for (size_t i = 0; i < count; i++)
        MUST(std::equal(j.value[i].begin(), j.value[i].end(), rows[i], rows[i] + width));
    return ms;
}

double bench_cereal_tree(const char *path, const bench_node *root) {
    job<std::unique_ptr<node>> j = {path, convert(root)};
    double ms = time_loads(j);
    MUST(is_equal(j.value.get(), root));
    return ms;
}
