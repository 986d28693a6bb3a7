/* Every compiler, in C and in C++, must give an element type the number that the format has. */
#include <assert.h>
#include <umnest/clone.h>
#include <wchar.h>

typedef enum colour { RED, GREEN } colour;
typedef enum slope { DOWN = -1, UP = 1 } slope;
typedef const double point[3];
typedef float tile[2][2];
typedef void action(void);
struct opaque;

#define NUMBERED(type, number) static_assert(UM_ELEMENT_((type *)0) == (number), #type)

NUMBERED(void, 0);
NUMBERED(const char, 0);
NUMBERED(struct opaque, 1);
NUMBERED(um_clone_options, 1);
NUMBERED(float *, 1);
NUMBERED(tile, 1);
NUMBERED(action, 1);
NUMBERED(long double, 1);
NUMBERED(const float, 2);
NUMBERED(point, 3);
NUMBERED(bool, 4);
NUMBERED(int8_t, 5);
NUMBERED(uint8_t, 6);
NUMBERED(int16_t, 7);
NUMBERED(uint16_t, 8);
NUMBERED(volatile int, 9);
NUMBERED(slope, 9);
NUMBERED(wchar_t, WCHAR_MIN ? 9 : 10);
NUMBERED(colour, 10);
NUMBERED(const colour, 10);
NUMBERED(int64_t, 11);
NUMBERED(long long, 11);
NUMBERED(size_t, 12);
