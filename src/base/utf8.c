/* Decodes UTF-8. The C library's mbrtowc would go by the program's locale. */
#include "base/base.h"

uint32_t umi_take_utf8(const char **text, const char *end) {
    const uint32_t first = (uint8_t) * (*text)++;
    const int more = (first >= 0xc2) + (first >= 0xe0) + (first >= 0xf0);
    if (!more || first > 0xf4)
        return first < 0x80 ? first : UMI_NOT_UTF8;
    uint32_t code = first & (0x3fU >> more);
    for (int i = 0; i < more; i++) {
        if (*text == end || (**text & 0xc0) != 0x80)
            return UMI_NOT_UTF8;
        code = code << 6 | (*(*text)++ & 0x3f);
    }
    const bool is_overlong = more > 1 && code >> (5 * more + 1) == 0;
    const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return is_overlong || is_surrogate || code > 0x10ffff ? UMI_NOT_UTF8 : code;
}
