// What stdio cannot do with files.

#include "mortise_internal.h"

bool mortise_replace(const char *path, const void *data, size_t length) {
    guest_string_t name = mortise_lend(path), error;
    guest_list_u8_t contents = {(uint8_t *)data, length};
    return mortise_plugin_files_replace(&name, &contents, &error) || mortise_relay(error);
}

static mortise_plugin_drafts_own_draft_t owned(mortise_draft draft) {
    return (mortise_plugin_drafts_own_draft_t){draft.handle};
}

bool mortise_draft_start(const char *path, mortise_draft *draft) {
    guest_string_t name = mortise_lend(path), error;
    mortise_plugin_drafts_own_draft_t started;
    if (!mortise_plugin_drafts_static_draft_start(&name, MORTISE_PLUGIN_DRAFTS_TARGET_CONTENTS,
                                                  &started, &error))
        return mortise_fail("%s: %.*s", path, (int)error.len, (const char *)error.ptr);
    draft->handle = started.__handle;
    return true;
}

bool mortise_draft_write(mortise_draft draft, const void *data, size_t length) {
    guest_list_u8_t bytes = {(uint8_t *)data, length};
    guest_string_t error;
    return mortise_plugin_drafts_method_draft_write(
               mortise_plugin_drafts_borrow_draft(owned(draft)), &bytes, &error) ||
           mortise_relay(error);
}

bool mortise_draft_commit(mortise_draft draft, bool *landed) {
    guest_string_t error;
    return mortise_plugin_drafts_static_draft_commit(owned(draft), NULL, landed, &error) ||
           mortise_relay(error);
}

void mortise_draft_discard(mortise_draft draft) {
    mortise_plugin_drafts_draft_drop_own(owned(draft));
}

bool mortise_seen_mark(const char *path, uint64_t first, uint64_t last) {
    guest_string_t name = mortise_lend(path), error;
    mortise_plugin_seen_lines_t lines = {first, {last != MORTISE_END, last}};
    return mortise_plugin_seen_mark(&name, &lines, &error) || mortise_relay(error);
}

bool mortise_seen_status(const char *path, mortise_sight *sight) {
    guest_string_t name = mortise_lend(path), error;
    mortise_plugin_seen_sight_t found = 0;
    if (!mortise_plugin_seen_status(&name, &found, &error)) return mortise_relay(error);
    *sight = (mortise_sight)found;
    return true;
}

uint32_t mortise_umask(void) { return mortise_plugin_permissions_umask(); }

bool mortise_allows(const char *path, mortise_access access) {
    guest_string_t name = mortise_lend(path);
    return mortise_plugin_permissions_allows(&name, (mortise_plugin_permissions_access_t)access);
}
