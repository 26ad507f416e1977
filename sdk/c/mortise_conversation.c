// Reading the conversation, and steering it.

#include "mortise_internal.h"

static bool read_part(bool (*part)(guest_string_t *, guest_string_t *), const char **text) {
    guest_string_t found, error;
    if (!part(&found, &error)) return mortise_relay(error);
    *text = mortise_keep(found);
    return true;
}

bool mortise_conversation_describe(const char **json) {
    return read_part(mortise_plugin_conversation_describe, json);
}

bool mortise_conversation_messages(uint32_t last, const char **json) {
    guest_string_t found, error;
    if (!mortise_plugin_conversation_messages(&last, &found, &error)) return mortise_relay(error);
    *json = mortise_keep(found);
    return true;
}

bool mortise_conversation_system_prompt(const char **text) {
    return read_part(mortise_plugin_conversation_system_prompt, text);
}

bool mortise_conversation_tools(const char **json) {
    return read_part(mortise_plugin_conversation_tools, json);
}

bool mortise_conversation_commands(const char **json) {
    return read_part(mortise_plugin_conversation_commands, json);
}

static bool enqueue(const char *text, mortise_plugin_steering_queue_t queue) {
    guest_string_t lent = mortise_lend(text), error;
    return mortise_plugin_steering_send(&lent, queue, &error) || mortise_relay(error);
}

bool mortise_steer_send(const char *text) {
    return enqueue(text, MORTISE_PLUGIN_STEERING_QUEUE_STEERING);
}

bool mortise_steer_follow_up(const char *text) {
    return enqueue(text, MORTISE_PLUGIN_STEERING_QUEUE_FOLLOW_UP);
}

bool mortise_steer_choose_tools(const char *const *names) {
    guest_list_string_t list = mortise_lend_all(names, names ? SIZE_MAX : 0);
    guest_string_t error;
    return mortise_plugin_steering_choose_tools(names ? &list : NULL, &error) ||
           mortise_relay(error);
}

bool mortise_steer_run_command(const char *line) {
    guest_string_t lent = mortise_lend(line), error;
    return mortise_plugin_steering_run_command(&lent, &error) || mortise_relay(error);
}

bool mortise_steer_draft(const char *text) {
    guest_string_t lent = mortise_lend(text), error;
    return mortise_plugin_steering_draft(&lent, &error) || mortise_relay(error);
}
