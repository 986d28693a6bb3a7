#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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
