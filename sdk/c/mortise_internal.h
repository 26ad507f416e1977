// What the SDK's own files share.

#ifndef MORTISE_INTERNAL_H
#define MORTISE_INTERNAL_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "guest.h"
#include "mortise.h"

// The running call's arguments, as valid JSON.
extern const char *mortise_arguments;

// Grows by doubling, and keeps a NUL at the end.
typedef struct {
    mortise_bytes bytes;
    size_t capacity;
} mortise_buffer;

void mortise_append(mortise_buffer *buffer, const void *data, size_t length);

static inline mortise_bytes mortise_copy(const void *data, size_t length) {
    mortise_buffer buffer = {0};
    mortise_append(&buffer, data, length);
    return buffer.bytes;
}

static inline guest_string_t mortise_lend(const char *text) {
    return (guest_string_t){(uint8_t *)text, strlen(text)};
}

#define OPTIONAL_TEXT(text) ((text) ? &(guest_string_t){(uint8_t *)(text), strlen(text)} : NULL)

// `texts` ends with NULL, or after `most`.
guest_list_string_t mortise_lend_all(const char *const *texts, size_t most);

// Takes a text of the host's, and gives it with a NUL.
static inline const char *mortise_keep(guest_string_t text) {
    const char *copy = mortise_copy(text.ptr, text.len).data;
    guest_string_free(&text);
    return copy;
}

// Declares `result`, and fills it from the arguments that follow `format`.
#define FORMATTED(result, format)                                                                  \
    char *result = NULL;                                                                           \
    va_list values;                                                                                \
    va_start(values, format);                                                                      \
    if (vasprintf(&(result), format, values) < 0) abort();                                         \
    va_end(values)

// Sets the call's error to the host's. Returns false.
static inline bool mortise_relay(guest_string_t error) {
    return mortise_fail("%.*s", (int)error.len, (const char *)error.ptr);
}

#endif
