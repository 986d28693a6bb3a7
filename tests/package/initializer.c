/* Compiled as C and as C++, and run, by headers.sh. */
#include <umnest/umnest.h>

static const um_clone_options at_file_scope = UM_INIT(um_clone_options);

int main(void) {
    um_arena_options options = UM_INIT(um_arena_options);
    um_arena_stats stats = UM_INIT(um_arena_stats);
    bool sized = options.size == sizeof options && stats.size == sizeof stats &&
                 at_file_scope.size == sizeof at_file_scope;
    bool zeroed = !options.name && options.memory == UM_MEMORY_DEFAULT &&
                  options.direction == UM_DIRECTION_BOTH &&
                  options.device.kind == UM_PLACE_DEFAULT && !options.device.id && !options.limit &&
                  !options.reserve && !options.oversubscribe && !stats.on_device &&
                  !at_file_scope.one_way && !at_file_scope.borrow;
    return sized && zeroed ? 0 : 1;
}
