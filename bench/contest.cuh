/* How a GPU case is timed: ours and then each peer does the same job, under the same clock and the
 * same check. */
#ifndef UMNEST_BENCH_CONTEST_CUH
#define UMNEST_BENCH_CONTEST_CUH

#include "bench.h"
#include "gpu.cuh"

#define UM(call) ((call) == UM_OK ? (void)0 : fail(um_error(), __FILE__, __LINE__))
#define UM_MADE(pointer) ((pointer) ? (void)0 : fail(um_error(), __FILE__, __LINE__))

class Contest {
  public:
    /* None of the three is timed. A case may change them between sides. */
    Work prepare = [] {}; /* before every run */
    Work spoil = [] {};   /* before a side's runs: wipes out the results of the side before */
    Work check = [] {};   /* after them: throws if the results are wrong */

    int calls = 1;         /* in one run; the time reported is that of one call */
    double enough_ms = 10; /* kernel times are steady, so a few runs do */

    explicit Contest(const bench_case *self, const char *suffix = "")
        : name(std::string(self->name) + suffix) {}

    /* Times ours, and returns whether the peers are wanted. */
    bool ours(const Work &work);
    void against(const Peers &peers);

    /* The two halves of `against`. A side that fails is reported as such, and its time is NaN. */
    double time(const Peer &side) const;
    void report(const char *peer, double peer_ms) const;

  private:
    std::string name;
    double ours_ms = 0;

    double run(const Work &work) const;
    const Work &fastest(const std::vector<Work> &variants) const;
};

/* An arena of the default kind, destroyed at the end of its scope. */
class Arena {
  public:
    explicit Arena(um_direction direction = UM_DIRECTION_BOTH);
    operator um_arena *() const {
        return arena.get();
    }

  private:
    std::shared_ptr<um_arena> arena;
};

/* May kernels touch the default kind of memory with no move? */
bool can_fault();

#endif
