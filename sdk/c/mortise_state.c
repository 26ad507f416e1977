// State, in each of its scopes.

#include "mortise_internal.h"

#define OPTIONAL(text) ((text) ? &(guest_list_u8_t){(uint8_t *)(text), strlen(text)} : NULL)

bool mortise_state_get(const char *key, const char **value) {
    guest_string_t name = mortise_lend(key), error;
    guest_option_list_u8_t stored;
    if (!mortise_plugin_state_get(&name, &stored, &error)) return mortise_relay(error);
    *value = stored.is_some ? mortise_copy(stored.val.ptr, stored.val.len).data : NULL;
    return true;
}

bool mortise_state_set(const char *key, const char *value) {
    guest_string_t name = mortise_lend(key), error;
    return mortise_plugin_state_set(&name, OPTIONAL(value), &error) || mortise_relay(error);
}

bool mortise_state_swap(const char *key, const char *expected, const char *value, bool *swapped) {
    guest_string_t name = mortise_lend(key), error;
    return mortise_plugin_state_swap(&name, OPTIONAL(expected), OPTIONAL(value), swapped, &error) ||
           mortise_relay(error);
}

static const char **keep_all(guest_list_string_t texts) {
    mortise_buffer all = {0};
    for (size_t at = 0; at <= texts.len; at++) {
        const char *one = at < texts.len ? mortise_keep(texts.ptr[at]) : NULL;
        mortise_append(&all, (const void *)&one, sizeof one);
    }
    return (const char **)all.bytes.data;
}

bool mortise_state_keys(const char *prefix, const char ***keys) {
    guest_string_t start = mortise_lend(prefix), error;
    guest_list_string_t found;
    if (!mortise_plugin_state_keys(&start, &found, &error)) return mortise_relay(error);
    *keys = keep_all(found);
    return true;
}

static mortise_plugin_scoped_state_scope_t to_host(mortise_scope scope) {
    return scope == MORTISE_SESSION ? MORTISE_PLUGIN_SCOPED_STATE_SCOPE_SESSION
                                    : MORTISE_PLUGIN_SCOPED_STATE_SCOPE_WORKSPACE;
}

bool mortise_scoped_get(mortise_scope scope, const char *key, const char **value) {
    guest_string_t name = mortise_lend(key), error;
    guest_option_string_t stored;
    if (!mortise_plugin_scoped_state_get(to_host(scope), &name, &stored, &error))
        return mortise_relay(error);
    *value = stored.is_some ? mortise_keep(stored.val) : NULL;
    return true;
}

bool mortise_scoped_set(mortise_scope scope, const char *key, const char *value) {
    guest_string_t name = mortise_lend(key), error;
    return mortise_plugin_scoped_state_set(to_host(scope), &name, OPTIONAL_TEXT(value), &error) ||
           mortise_relay(error);
}

bool mortise_scoped_swap(mortise_scope scope, const char *key, const char *expected,
                         const char *value, bool *swapped) {
    guest_string_t name = mortise_lend(key), error;
    return mortise_plugin_scoped_state_swap(to_host(scope), &name, OPTIONAL_TEXT(expected),
                                            OPTIONAL_TEXT(value), swapped, &error) ||
           mortise_relay(error);
}

bool mortise_scoped_keys(mortise_scope scope, const char *prefix, const char ***keys) {
    guest_string_t start = mortise_lend(prefix), error;
    guest_list_string_t found;
    if (!mortise_plugin_scoped_state_keys(to_host(scope), &start, &found, &error))
        return mortise_relay(error);
    *keys = keep_all(found);
    return true;
}
