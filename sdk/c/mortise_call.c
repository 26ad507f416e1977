// The contract's exports, and the result of the running call.

#include <unistd.h>

#include "mortise_internal.h"

const char *mortise_arguments = "{}";

static mortise_entry *entries;
static mortise_buffer text;
static mortise_buffer images;
static mortise_buffer prompt;
// The items of a JSON list.
static mortise_buffer completions;
static const char *failure = "the tool failed";
static const char *details;

void mortise_register(mortise_entry *entry) {
    mortise_entry **end = &entries;
    while (*end) end = &(*end)->next;
    *end = entry;
}

void mortise_append(mortise_buffer *buffer, const void *data, size_t length) {
    size_t needed = buffer->bytes.length + length;
    if (needed < length || needed >= SIZE_MAX / 2) abort();
    if (!buffer->bytes.data || needed >= buffer->capacity) {
        buffer->capacity = needed + buffer->bytes.length + 1;
        char *grown = realloc(buffer->bytes.data, buffer->capacity);
        if (!grown) abort();
        buffer->bytes.data = grown;
    }
    if (length) memcpy(buffer->bytes.data + buffer->bytes.length, data, length);
    buffer->bytes.length = needed;
    memset(buffer->bytes.data + needed, 0, 1);
}

guest_list_string_t mortise_lend_all(const char *const *texts, size_t most) {
    mortise_buffer all = {0};
    size_t count = 0;
    for (; count < most && texts[count]; count++) {
        guest_string_t one = mortise_lend(texts[count]);
        mortise_append(&all, &one, sizeof one);
    }
    return (guest_list_string_t){(void *)all.bytes.data, count};
}

bool mortise_print(const char *format, ...) {
    FORMATTED(part, format);
    mortise_append(&text, part, strlen(part));
    free(part);
    return true;
}

bool mortise_fail(const char *format, ...) {
    FORMATTED(message, format);
    failure = message;
    return false;
}

void mortise_progress(const char *format, ...) {
    FORMATTED(message, format);
    guest_string_t lent = mortise_lend(message);
    mortise_plugin_progress_report(&lent);
    free(message);
}

void mortise_image(const char *media_type, const void *data, size_t length) {
    exports_mortise_plugin_tools_block_t block = {.tag = EXPORTS_MORTISE_PLUGIN_TOOLS_BLOCK_IMAGE};
    guest_string_dup(&block.val.image.media_type, media_type);
    block.val.image.data = (guest_list_u8_t){(uint8_t *)mortise_copy(data, length).data, length};
    mortise_append(&images, &block, sizeof block);
}

void mortise_details(const char *json) { details = strdup(json); }

bool mortise_prompt(const char *format, ...) {
    FORMATTED(part, format);
    mortise_append(&prompt, part, strlen(part));
    free(part);
    return true;
}

__attribute__((format(printf, 1, 2))) static const char *formatted(const char *format, ...) {
    FORMATTED(result, format);
    return result;
}

static const char *quote_or_null(const char *string) {
    return string ? mortise_quote(string) : "null";
}

bool mortise_completion(const char *label, const char *detail) {
    const char *item =
        formatted("%s{\"label\":%s,\"detail\":%s}", completions.bytes.length ? "," : "",
                  mortise_quote(label), quote_or_null(detail));
    mortise_append(&completions, item, strlen(item));
    return true;
}

// Adds "completes" to a command's options. The host refuses any that are not an object.
static const char *options_of(const mortise_entry *entry) {
    const char *options = entry->options ? entry->options : "{}";
    const char *members = strchr(options, '{');
    if (!entry->complete || !members) return options;
    return formatted("{\"completes\":true%s%s", strchr(members, ':') ? "," : "", members + 1);
}

static bool offer(const mortise_entry *entry, guest_string_t *error) {
    guest_string_t name = mortise_lend(entry->name);
    if (entry->text) {
        guest_string_t contents = mortise_lend(entry->text);
        return mortise_plugin_registry_register_text(&name, &contents, error);
    }
    guest_list_string_t needs = mortise_lend_all(entry->needs, MORTISE_MAX_LIST);
    guest_string_t options = mortise_lend(options_of(entry));
    if (entry->event) {
        mortise_plugin_registry_hook_t hook = {name, mortise_lend(entry->event), needs, options};
        return mortise_plugin_registry_register_hook(&hook, error);
    }
    guest_string_t description = mortise_lend(entry->description ? entry->description : "");
    if (entry->is_command) {
        mortise_plugin_registry_slash_command_t command = {name, description, needs, options};
        return mortise_plugin_registry_register_command(&command, error);
    }
    const char *none = MORTISE_JSON({"type" : "object", "properties" : {}});
    guest_string_t parameters = mortise_lend(entry->parameters ? entry->parameters : none);
    mortise_plugin_registry_tool_t tool = {name, description, parameters, needs, options};
    return mortise_plugin_registry_register_tool(&tool, error);
}

bool exports_mortise_plugin_tools_init(guest_string_t *error) {
    for (const mortise_entry *entry = entries; entry; entry = entry->next) {
        if (!offer(entry, error)) return false;
    }
    return true;
}

// WASI tells a guest its working directory, but the C library starts from / all the same.
static bool enter_workspace(const mortise_entry *entry) {
    for (size_t at = 0; at < MORTISE_MAX_LIST && entry->needs[at]; at++) {
        const char *need = entry->needs[at];
        guest_string_t workspace;
        if ((strncmp(need, "read:", 5) == 0 || strncmp(need, "write:", 6) == 0) &&
            wasi_cli_environment_initial_cwd(&workspace)) {
            return chdir(mortise_copy(workspace.ptr, workspace.len).data) == 0 ||
                   mortise_fail("cannot enter the workspace");
        }
    }
    return true;
}

// Puts the contract's JSON in the place of what the command printed.
static bool run_command(const mortise_entry *entry) {
    const char *before = mortise_string("complete", NULL);
    if (!(before ? entry->complete && entry->complete(before) : entry->run())) return false;
    const char *items = completions.bytes.length ? completions.bytes.data : "";
    const char *reply =
        before ? formatted("{\"completions\":[%s]}", items)
               : formatted("{\"text\":%s,\"prompt\":%s}", quote_or_null(text.bytes.data),
                           quote_or_null(prompt.bytes.data));
    text.bytes.length = 0;
    return mortise_print("%s", reply);
}

static bool run(const guest_string_t *name, const guest_string_t *arguments) {
    const char *wanted = mortise_copy(name->ptr, name->len).data;
    bool is_command = *wanted == '/';
    wanted += is_command;
    mortise_arguments = mortise_copy(arguments->ptr, arguments->len).data;
    const mortise_entry *entry = entries;
    while (entry && (entry->is_command != is_command || strcmp(entry->name, wanted) != 0)) {
        entry = entry->next;
    }
    bool succeeded =
        entry && enter_workspace(entry) && (is_command ? run_command(entry) : entry->run());
    (void)fflush(NULL);
    return succeeded;
}

// The bindings free whatever an export returns, hence the copies.
bool exports_mortise_plugin_tools_execute(guest_string_t *call_id, guest_string_t *name,
                                          guest_string_t *arguments,
                                          exports_mortise_plugin_tools_output_t *output,
                                          exports_mortise_plugin_tools_failure_t *error) {
    (void)call_id;
    bool succeeded = run(name, arguments);
    guest_option_string_t json = {.is_some = details != NULL};
    if (details) guest_string_dup(&json.val, details);
    if (!succeeded) {
        guest_string_dup(&error->message, failure);
        error->details = json;
        return false;
    }
    exports_mortise_plugin_tools_block_t first = {.tag = EXPORTS_MORTISE_PLUGIN_TOOLS_BLOCK_TEXT};
    first.val.text = (guest_string_t){(uint8_t *)text.bytes.data, text.bytes.length};
    mortise_buffer blocks = {0};
    mortise_append(&blocks, &first, sizeof first);
    mortise_append(&blocks, images.bytes.data, images.bytes.length);
    *output = (exports_mortise_plugin_tools_output_t){
        {(void *)blocks.bytes.data, blocks.bytes.length / sizeof first}, json, false};
    return true;
}

bool exports_mortise_plugin_hooks_run(guest_string_t *name, guest_string_t *input,
                                      guest_string_t *reply, guest_string_t *error) {
    if (!run(name, input)) {
        guest_string_dup(error, failure);
        return false;
    }
    guest_string_dup(reply, text.bytes.length ? text.bytes.data : "{}");
    return true;
}
