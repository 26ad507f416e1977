// The conversation's model, and sub-agents.

#include "mortise_internal.h"

bool mortise_model_ask(const char *prompt, const char *instructions, const char **answer) {
    guest_string_t question = mortise_lend(prompt), reply, error;
    guest_string_t system_prompt = mortise_lend(instructions ? instructions : "");
    if (!mortise_plugin_model_ask(&question, &system_prompt, &reply, &error))
        return mortise_relay(error);
    *answer = mortise_keep(reply);
    return true;
}

bool mortise_agent_start(const char *task, const char *options, mortise_agent *agent) {
    guest_string_t prompt = mortise_lend(task), json = mortise_lend(options ? options : "{}"),
                   error;
    mortise_plugin_model_own_agent_t started;
    if (!mortise_plugin_model_static_agent_start(&prompt, &json, &started, &error))
        return mortise_relay(error);
    agent->handle = started.__handle;
    return true;
}

bool mortise_agent_finish(mortise_agent agent, const char **answer) {
    mortise_plugin_model_own_agent_t started = {agent.handle};
    guest_string_t reply, error;
    if (!mortise_plugin_model_static_agent_finish(started, &reply, &error))
        return mortise_relay(error);
    *answer = mortise_keep(reply);
    return true;
}

void mortise_agent_cancel(mortise_agent agent) {
    mortise_plugin_model_agent_drop_own((mortise_plugin_model_own_agent_t){agent.handle});
}

bool mortise_model_run(const char *task, const char *options, const char **answer) {
    mortise_agent agent = {0};
    return mortise_agent_start(task, options, &agent) && mortise_agent_finish(agent, answer);
}
