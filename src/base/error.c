/* Each thread's last failure, and the test of an options struct. */
#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>

static _Thread_local char last_message[1024];
static _Thread_local um_status last_status;
static _Thread_local unsigned mutes;

void umi_errors_mute(void) {
    mutes++;
}

void umi_errors_unmute(void) {
    mutes--;
}

void umi_set_error(um_status status, const char *format, ...) {
    if (mutes)
        return;
    char message[sizeof last_message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_message, message, strlen(message) + 1);
    last_status = status;
}

const char *um_error(void) {
    return last_message;
}

um_status um_error_status(void) {
    return last_status;
}

const char *um_version(void) {
    return UMNEST_VERSION;
}

/* A binding in another language may declare only the fields that it sets, so less will do. */
um_status umi_read_options(const void *given, const char *type, void *options, size_t size) {
    if (!given)
        return UM_OK;
    const size_t claimed = *(const size_t *)given ? *(const size_t *)given : size;
    if (claimed <= sizeof claimed || claimed > size || claimed % sizeof claimed)
        return UMI_FAIL(UM_ERROR_ARGUMENT, "options.size is %zu; set it to sizeof(%s)", claimed,
                        type);
    memcpy(options, given, claimed);
    return UM_OK;
}
