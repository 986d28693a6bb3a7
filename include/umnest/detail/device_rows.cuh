/* A view with its element type, as kernels read it. Nothing here is public. */
#ifndef UMNEST_DETAIL_DEVICE_ROWS_CUH
#define UMNEST_DETAIL_DEVICE_ROWS_CUH

#include <umnest/detail/warp.cuh>

namespace um_detail_ {

template <typename T>
struct Row {
    T *start;
    size_t length;
    bool cut = false;
};

template <typename T>
struct Rows {
    um_rows view;

    /* Calls `use` with a function from a row's number to the row. The choice of layout is made
     * once, outside `use`, so that the loads for several rows can be under way together. */
    template <typename Use>
    __device__ __forceinline__ void with_finder(Use use) const {
        const um_layout_ laid_out = view.layout;
        if (laid_out == UM_LAYOUT_OFFSETS32_)
            use([this](size_t i) { return in(UM_LAYOUT_OFFSETS32_, i); });
        else if (laid_out == UM_LAYOUT_TABLE_)
            use([this](size_t i) { return in(UM_LAYOUT_TABLE_, i); });
        else if (laid_out == UM_LAYOUT_FLAT_)
            use([this](size_t i) { return in(UM_LAYOUT_FLAT_, i); });
        else if (laid_out == UM_LAYOUT_OFFSETS64_)
            use([this](size_t i) { return in(UM_LAYOUT_OFFSETS64_, i); });
        else
            use([this](size_t i) { return in(UM_LAYOUT_INT_LENGTHS_, i); });
    }

    /* A warp starts fetching what says where some rows lie, if there are such rows. */
    __device__ __forceinline__ void prefetch_places(size_t first, size_t count) const {
        constexpr unsigned PLACES_IN_LINE = CACHE_LINE / sizeof(void *);
        const size_t i = first + lane_id() * PLACES_IN_LINE;
        if (i >= view.count || lane_id() * PLACES_IN_LINE >= count)
            return;
        if (view.layout == UM_LAYOUT_OFFSETS32_)
            prefetch((const uint32_t *)view.lengths + i);
        if (view.layout == UM_LAYOUT_TABLE_) {
            prefetch((void *const *)view.table + i);
            if (view.lengths)
                prefetch((const size_t *)view.lengths + i);
        }
    }

    __device__ __forceinline__ Row<T> operator[](size_t i) const {
        return in(view.layout, i);
    }

    __device__ __forceinline__ Row<T> in(um_layout_ laid_out, size_t i) const {
        um_row_ row = um_row_in_(&view, laid_out, sizeof(T), i);
        return {(T *)row.start, row.length, row.cut};
    }
};

} // namespace um_detail_

#endif
