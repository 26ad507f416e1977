// Appended to the template's source. Each language's file here is the same plugin.

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mortise.h"

#define TEXT_TOOL(name, text, ...)                                                                 \
    MORTISE_TOOL(name, .description = (text), .needs = {__VA_ARGS__},                              \
                 .parameters = "{\"type\":\"object\",\"required\":[\"text\"],\"properties\":{"     \
                               "\"text\":{\"type\":\"string\",\"description\":\"What to use\"}}}")

static const char *text(void) { return mortise_string("text", ""); }

TEXT_TOOL(echo, "Reports progress, prints, and gives its text back.") {
    mortise_progress("halfway");
    puts("a note for the author");
    return mortise_print("%s", text());
}

TEXT_TOOL(fail, "Fails with its text.") { return mortise_fail("cannot do %s", text()); }

TEXT_TOOL(copy, "Copies a file to copy.txt.", "write:.") {
    FILE *file = fopen(text(), "r");
    if (!file) return mortise_fail("%s", strerror(errno));
    char contents[256] = "";
    size_t length = fread(contents, 1, sizeof contents - 1, file);
    (void)fclose(file);
    return mortise_replace("copy.txt", contents, length) && mortise_print("%s", contents);
}

TEXT_TOOL(post, "Posts to a URL with a secret.", "net:127.0.0.1", "secret:TOKEN@127.0.0.1") {
    static char body[10000];
    for (size_t at = 0; at < sizeof body; at++) body[at] = "é"[at % 2];
    mortise_http_request request = {
        "POST", text(), {"x-key: {{secret:TOKEN}}"}, {body, sizeof body}};
    mortise_http_response response;
    return mortise_http(&request, &response) &&
           mortise_print("%d %s", response.status, response.body.data);
}

TEXT_TOOL(shout, "Shouts a file, once with a rival's change in between.", "write:.") {
    mortise_sight before = MORTISE_WHOLE;
    mortise_draft late, draft;
    if (!mortise_seen_status(text(), &before) || !mortise_draft_start(text(), &late)) return false;
    mortise_draft_discard(late);
    if (!mortise_draft_start(text(), &late) || !mortise_draft_start(text(), &draft)) return false;
    FILE *file = fopen(text(), "r");
    if (!file) return mortise_fail("%s", strerror(errno));
    bool is_written = true;
    for (char line[256]; is_written && fgets(line, sizeof line, file);) {
        is_written = mortise_draft_write(draft, line, strcspn(line, "\n")) &&
                     mortise_draft_write(draft, "!\n", 2);
    }
    (void)fclose(file);
    bool first = false, second = false;
    return is_written && mortise_draft_commit(draft, &first) &&
           mortise_draft_commit(late, &second) && mortise_seen_mark(text(), 2, MORTISE_END) &&
           mortise_print("%d %d%d %d%d %u", before == MORTISE_UNKNOWN, first, second,
                         mortise_allows(text(), MORTISE_WRITE),
                         mortise_allows(text(), MORTISE_EXECUTE), mortise_umask());
}

TEXT_TOOL(links, "Gives a response's links and cookies.", "net:127.0.0.1") {
    mortise_http_request request = {.url = text(), .headers = {"x-tag: a", "X-Tag: ::b"}};
    mortise_http_response response;
    if (!mortise_http(&request, &response)) return false;
    mortise_print("%s", mortise_http_header(&response, "Link"));
    for (const char **line = response.headers; *line; line++) {
        if (strncmp(*line, "set-cookie: ", 12) == 0) mortise_print("\n%s", *line + 12);
    }
    return true;
}

TEXT_TOOL(total, "Gives the total for a SKU.", "sql:shop") {
    const char *query = "SELECT sku, sum(qty) AS sold FROM orders WHERE sku = $1 AND qty > $2";
    mortise_table table;
    return mortise_sql("shop", query, (mortise_value[]){MORTISE_TEXT(text()), MORTISE_INTEGER(1)},
                       2, &table) &&
           mortise_print("%s %s", table.cells[0].bytes.data, table.cells[1].bytes.data);
}

TEXT_TOOL(remember, "Counts its calls under a key, and gives a variable.", "state", "env:COLOUR") {
    char count[32];
    for (bool swapped = false; !swapped;) {
        const char *old = NULL;
        if (!mortise_state_get(text(), &old)) return false;
        (void)snprintf(count, sizeof count, "%ld", strtol(old ? old : "0", NULL, 10) + 1);
        if (!mortise_state_swap(text(), old, count, &swapped)) return false;
    }
    return mortise_print("%s %s", count, getenv("COLOUR"));
}

TEXT_TOOL(native, "Has a native program print its text.", "exec:printf", "read:.") {
    mortise_finished finished;
    return mortise_run((const char *[]){"printf", "<%s>", text(), NULL}, &finished) &&
           mortise_print("%s", finished.output.data);
}

TEXT_TOOL(delegate, "Has other tools echo its text, and fail with it.", "tool:echo", "tool:fail") {
    if (mortise_is_nested()) return mortise_print("nested");
    const char *arguments = mortise_json("");
    mortise_pending_call unwanted, failing;
    mortise_reply echoed;
    if (!mortise_call_start("echo", arguments, &unwanted)) return false;
    mortise_call_cancel(unwanted);
    if (!mortise_call_start("fail", arguments, &failing)) return false;
    if (!mortise_call("echo", arguments, &echoed)) return false;
    size_t count = 0;
    const mortise_offer *offers = mortise_offers(&count);
    return mortise_print("%zu %s %d %s", count, offers[0].name,
                         mortise_call_finish(failing).is_error, echoed.text);
}

TEXT_TOOL(login, "Logs in to a URL with a secret.", "net:127.0.0.1", "secret:TOKEN@127.0.0.1") {
    mortise_http_request request = {.url = text(),
                                    .headers = {mortise_basic_auth("åsa", "{{secret:TOKEN}}")}};
    mortise_http_response response;
    return mortise_http(&request, &response) && mortise_print("%d", response.status);
}

// Prints why there is no answer, if there is none.
static bool is_answered(bool answered) {
    static const char *const causes[] = {"nobody-there", "cancelled", "timed-out", "invalid"};
    if (!answered) mortise_print("%s", causes[mortise_why_unanswered()]);
    return answered;
}

TEXT_TOOL(interview, "Asks each kind of question, and gives the answers.") {
    bool is_yes = false;
    size_t place = 0;
    const char *name = "";
    if (is_answered(mortise_confirm(text(), 0, &is_yes))) mortise_print("%d", is_yes);
    mortise_print(" ");
    const char *colours[] = {"red", "grün", NULL};
    if (is_answered(mortise_choose("Which?", colours, 0, &place))) mortise_print("%zu", place);
    mortise_print(" ");
    if (is_answered(mortise_input("Name?", 0, &name))) mortise_print("%s", name);
    mortise_print(" ");
    if (is_answered(mortise_choose("Nothing?", colours + 2, 0, &place)))
        mortise_print("%zu", place);
    mortise_print(" ");
    if (is_answered(mortise_confirm("Quick?", 1, &is_yes))) mortise_print("%d", is_yes);
    mortise_notify("asked %s", text());
    mortise_set_status("busy");
    mortise_set_status(NULL);
    return true;
}

static const char *joined(const char **texts) {
    static char all[1024];
    all[0] = '\0';
    for (const char **one = texts; *one; one++) {
        size_t length = strlen(all);
        (void)snprintf(all + length, sizeof all - length, "%s%s", one == texts ? "" : ",", *one);
    }
    return all;
}

static int compare(const void *one, const void *other) {
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

// What `pick` makes of each item of a JSON list, unless that is NULL, joined by commas.
static const char *picked(const char *list, const char *(*pick)(const char *), bool sorts) {
    const char **items = mortise_items(list);
    size_t count = 0;
    for (const char **item = items; *item; item++) {
        const char *made = pick(*item);
        if (made) items[count++] = made;
    }
    items[count] = NULL;
    if (sorts) qsort((void *)items, count, sizeof *items, compare);
    return joined(items);
}

static const char *itself(const char *json) { return mortise_string_in(json, "", ""); }

static const char *role(const char *message) { return mortise_string_in(message, "role", ""); }

static const char *name_if_chosen(const char *tool) {
    return mortise_bool_in(tool, "isChosen", false) ? mortise_string_in(tool, "name", "") : NULL;
}

static const char *source_and_name(const char *command) {
    char *both = NULL;
    const char *source = mortise_string_in(command, "source", "");
    return asprintf(&both, "%s:%s", source, mortise_string_in(command, "name", "")) < 0 ? NULL
                                                                                        : both;
}

TEXT_TOOL(observe, "Says what it can read of the conversation.", "conversation") {
    const char *about, *messages, *last, *system_prompt, *tools, *commands;
    return mortise_conversation_describe(&about) &&
           mortise_conversation_messages(MORTISE_ALL, &messages) &&
           mortise_conversation_messages(1, &last) &&
           mortise_conversation_system_prompt(&system_prompt) &&
           mortise_conversation_tools(&tools) && mortise_conversation_commands(&commands) &&
           mortise_print("%s %d %d\n", mortise_string_in(about, "model", ""),
                         (int)mortise_integer_in(about, "messageCount", -1),
                         mortise_bool_in(about, "isRunning", false)) &&
           mortise_print("%s\n", picked(messages, role, false)) &&
           mortise_print("%s %s %s\n", mortise_string_in(last, "0/role", ""),
                         mortise_string_in(last, "0/calls/0/tool", ""),
                         mortise_string_in(last, "0/calls/0/arguments/text", "")) &&
           mortise_print("%d %s\n", *system_prompt != '\0', picked(tools, name_if_chosen, true)) &&
           mortise_print("%s", picked(commands, source_and_name, true));
}

TEXT_TOOL(consult, "Asks the model, and then a sub-agent.", "model", "tool:echo") {
    const char *options =
        MORTISE_JSON({"tools" : ["echo"], "instructions" : "Be thorough.", "maxTurns" : 3});
    char task[256];
    (void)snprintf(task, sizeof task, "Echo %s", text());
    const char *first, *second;
    return mortise_model_ask(text(), "Be brief.", &first) &&
           mortise_model_run(task, options, &second) && mortise_print("%s|%s", first, second);
}

TEXT_TOOL(abandon, "Starts a sub-agent, and drops it.", "model") {
    mortise_agent agent;
    if (!mortise_agent_start(text(), NULL, &agent)) return false;
    mortise_agent_cancel(agent);
    return mortise_print("dropped");
}

static bool keep_in(mortise_scope scope) {
    char count[32];
    for (bool swapped = false; !swapped;) {
        const char *old = NULL;
        if (!mortise_scoped_get(scope, text(), &old)) return false;
        (void)snprintf(count, sizeof count, "%ld", strtol(old ? old : "0", NULL, 10) + 1);
        if (!mortise_scoped_swap(scope, text(), old, count, &swapped)) return false;
    }
    const char **keys, *gone;
    return mortise_scoped_set(scope, "gone", "1") && mortise_scoped_keys(scope, "", &keys) &&
           mortise_scoped_set(scope, "gone", NULL) && mortise_scoped_get(scope, "gone", &gone) &&
           mortise_print("%s %s %d", count, joined(keys), gone == NULL);
}

TEXT_TOOL(keep, "Counts its calls in the session and in the workspace.", "state") {
    return keep_in(MORTISE_SESSION) && mortise_print("|") && keep_in(MORTISE_WORKSPACE);
}

TEXT_TOOL(overreach, "Uses a capability that it did not declare.") {
    const char *result = NULL;
    if (strcmp(text(), "model") == 0 && !mortise_model_ask("a", NULL, &result)) return false;
    if (strcmp(text(), "conversation") == 0 && !mortise_conversation_describe(&result))
        return false;
    if (strcmp(text(), "steer") == 0 && !mortise_steer_send("a")) return false;
    if (strcmp(text(), "state") == 0 && !mortise_scoped_get(MORTISE_WORKSPACE, "a", &result))
        return false;
    return mortise_print("reached");
}

static const char *field(const char *path) { return mortise_string(path, ""); }

static bool is(const char *path, const char *wanted) { return strcmp(field(path), wanted) == 0; }

MORTISE_HOOK(guard, .event = "before-call", .options = "{\"tools\":[\"echo\"]}") {
    if (is("arguments/text", "doubtful")) return mortise_print("{\"ask\":\"is that wise\"}");
    if (!is("arguments/text", "forbidden")) return true;
    return mortise_print("{\"block\":%s}", mortise_quote("not that"));
}

MORTISE_HOOK(on_input, .event = "input") {
    if (is("text", "swallow")) return mortise_print("{\"handled\":true}");
    if (!is("text", "shorthand")) return true;
    return mortise_print("{\"text\":\"longhand %d\"}", mortise_bool("isRunning", true));
}

MORTISE_HOOK(on_switch, .event = "before-switch") {
    return !is("reason", "fork") || mortise_print("{\"block\":\"no forks\"}");
}

MORTISE_HOOK(on_compact, .event = "before-compact", .options = "{\"timeLimit\":20}") {
    char summary[256];
    (void)snprintf(summary, sizeof summary, "%s %s %d", field("reason"), field("focus"),
                   !is("transcript", ""));
    return mortise_print("{\"summary\":%s}", mortise_quote(summary));
}

#define NOTICE(name, its_event, ...)                                                               \
    MORTISE_HOOK(name, .event = (its_event)) {                                                     \
        mortise_notify(__VA_ARGS__);                                                               \
        return true;                                                                               \
    }

NOTICE(on_session, "session-start", "session-start %s", field("reason"))
NOTICE(on_model, "model-change", "model-change %s %s", field("model"), field("thinking"))
NOTICE(on_prompt, "prompt", "prompt %s", text())
NOTICE(on_turn_start, "turn-start", "turn-start %s", mortise_json("turn"))
NOTICE(on_turn_end, "turn-end", "turn-end %s %s %s", mortise_json("turn"), text(),
       picked(mortise_json("tools"), itself, false))
NOTICE(on_compacted, "after-compact", "after-compact %s %s %d", field("reason"), field("summary"),
       mortise_integer("tokensBefore", 0) > 0)
NOTICE(on_settling, "settling", "settling %s", text())
NOTICE(on_settled, "settled", "settled %s %s", field("outcome"), text())
NOTICE(on_exit, "exit", "exit")

static bool ways(const char *before) {
    if (!*before)
        return mortise_completion("send", "Queues two messages") &&
               mortise_completion("narrow", NULL);
    char label[256];
    (void)snprintf(label, sizeof label, "after-%s", before);
    return mortise_completion(label, NULL);
}

MORTISE_COMMAND(drive, .description = "Steers the conversation.", .needs = {"steer"},
                .options = "{\"argumentHint\":\"[HOW]\"}", .complete = ways) {
    if (is("argument", "send"))
        return mortise_steer_send("sent") && mortise_steer_follow_up("followed");
    if (is("argument", "narrow"))
        return mortise_steer_choose_tools((const char *[]){"echo", "observe", NULL});
    if (is("argument", "widen")) return mortise_steer_choose_tools(NULL);
    if (is("argument", "think"))
        return mortise_steer_run_command("/thinking low") && mortise_steer_draft("drafted");
    if (is("argument", "prompt")) return mortise_prompt("prompted");
    return mortise_print("cannot %s", field("argument"));
}

MORTISE_SKILL("manners", "---\nname: manners\ndescription: How to greet.\n---\nBow first.\n");
MORTISE_FILE("skills/manners/more.md", "Then wave.\n");
MORTISE_TEMPLATE("welcome", "Welcome $1 warmly.\n");
