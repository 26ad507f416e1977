// Write a Mortise plugin in C.
//
// stdio and getenv work, within what the tool declared and the user granted, and relative paths
// start from the workspace. Each call has a fresh instance, so nothing here needs to be freed.
// A function that fails returns false with the call's error already set: return false in turn.

#ifndef MORTISE_H
#define MORTISE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The most needs of a tool, and headers of a request.
#define MORTISE_MAX_LIST 64
#define MORTISE_PRINTF __attribute__((format(printf, 1, 2)))

// ---- Registering

typedef struct mortise_entry {
    // For a tool, what the model reads. For a command, what the user does.
    const char *description;
    // For a tool: a JSON Schema of type object.
    const char *parameters;
    // For a hook: one of the events in wit/plugin.wit, such as "before-call" or "turn-end".
    const char *event;
    const char *needs[MORTISE_MAX_LIST];
    // A JSON object, such as {"timeLimit": 600} for any of them, {"tools": ["bash"]} for a hook, or
    // {"argumentHint": "[BRANCH]"} for a command.
    const char *options;
    // For a command: gets the words before the one being typed, and calls mortise_completion. It
    // has 1 s, can ask nothing, and can only read.
    bool (*complete)(const char *before);

    // The macros below fill in the rest.
    const char *name;
    bool (*run)(void);
    bool is_command;
    const char *text;
    struct mortise_entry *next;
} mortise_entry;

void mortise_register(mortise_entry *entry);

// JSON as a string, with no escaping.
#define MORTISE_JSON(...) #__VA_ARGS__

// Takes the name and fields of a mortise_entry, and is followed by a body that returns bool.
#define MORTISE_TOOL(identifier, ...) MORTISE_ENTRY(_##identifier, .name = #identifier, __VA_ARGS__)

// A hook reads its input as arguments, and prints its JSON reply, or nothing to change nothing.
// Mortise starts only once the plugin is granted what the events of its hooks need.
#define MORTISE_HOOK MORTISE_TOOL

// A slash command reads mortise_string("argument", ""). What it prints is Markdown for the user.
#define MORTISE_COMMAND(identifier, ...)                                                           \
    MORTISE_ENTRY(s_##identifier, .name = #identifier, .is_command = true, __VA_ARGS__)

// A skill's SKILL.md, a prompt template, and any file of a skill, such as "skills/NAME/notes.md".
// Each takes string literals, and stands on a line of its own outside any function.
#define MORTISE_SKILL(name, markdown) MORTISE_FILE("skills/" name "/SKILL.md", markdown)
#define MORTISE_TEMPLATE(name, markdown) MORTISE_FILE("prompts/" name ".md", markdown)
#define MORTISE_FILE(path, contents) MORTISE_FILE_AT(__LINE__, path, contents)

// What those expand to.
#define MORTISE_ENTRY(suffix, ...)                                                                 \
    static bool mortise_run##suffix(void);                                                         \
    __attribute__((constructor)) static void mortise_add##suffix(void) {                           \
        static mortise_entry entry = {.run = mortise_run##suffix, __VA_ARGS__};                    \
        mortise_register(&entry);                                                                  \
    }                                                                                              \
    static bool mortise_run##suffix(void)
#define MORTISE_FILE_AT(line, path, contents) MORTISE_FILE_NUMBERED(line, path, contents)
#define MORTISE_FILE_NUMBERED(line, path, contents)                                                \
    static mortise_entry mortise_file##line;                                                       \
    __attribute__((constructor)) static void mortise_add##line(void) {                             \
        mortise_register(&mortise_file##line);                                                     \
    }                                                                                              \
    static mortise_entry mortise_file##line = {.name = (path), .text = (contents)}

// ---- Arguments. A path is a name, or names and indexes joined by /, such as "items/0/sku".

// The argument's JSON, or NULL if it is missing. The empty path gives all of them.
const char *mortise_json(const char *path);
const char *mortise_string(const char *path, const char *fallback);
int64_t mortise_integer(const char *path, int64_t fallback);
double mortise_number(const char *path, double fallback);
bool mortise_bool(const char *path, bool fallback);

// The same, in any JSON, which may be NULL. What is broken counts as missing.
const char *mortise_json_in(const char *json, const char *path);
const char *mortise_string_in(const char *json, const char *path, const char *fallback);
int64_t mortise_integer_in(const char *json, const char *path, int64_t fallback);
double mortise_number_in(const char *json, const char *path, double fallback);
bool mortise_bool_in(const char *json, const char *path, bool fallback);
// The JSON of each item of a list. Ends with NULL.
const char **mortise_items(const char *json);

// ---- The result. All text is UTF-8.

// Adds to the text that the model sees. Returns true.
MORTISE_PRINTF bool mortise_print(const char *format, ...);
// Sets the error that the model sees. Returns false.
MORTISE_PRINTF bool mortise_fail(const char *format, ...);
// Shows the user more text while the call runs.
MORTISE_PRINTF void mortise_progress(const char *format, ...);
// The text as a JSON string, with its quotes.
const char *mortise_quote(const char *text);
void mortise_image(const char *media_type, const void *data, size_t length);
// JSON for front ends, which the model does not see.
void mortise_details(const char *json);
// For a command: adds to a prompt that runs after it. Returns true.
MORTISE_PRINTF bool mortise_prompt(const char *format, ...);
// For a command's `complete`: offers a word. `detail` may be NULL. Returns true.
bool mortise_completion(const char *label, const char *detail);

// ---- The user. None of this needs a capability, and no answer grants one.

// A question is closed after `seconds`, unless that is 0. With no answer, these return false.
bool mortise_confirm(const char *question, uint32_t seconds, bool *is_yes);
// `options` has 1 to 256, and ends with NULL. `place` counts from 0.
bool mortise_choose(const char *question, const char *const *options, uint32_t seconds,
                    size_t *place);
bool mortise_input(const char *question, uint32_t seconds, const char **text);

typedef enum {
    MORTISE_NOBODY_THERE,
    // The user closed this question, or an earlier one of the same call.
    MORTISE_CANCELLED,
    MORTISE_TIMED_OUT,
    MORTISE_INVALID_QUESTION
} mortise_no_answer;

// Why the last question that had no answer had none.
mortise_no_answer mortise_why_unanswered(void);

// Shows up to 4,000 characters. The model does not see them.
MORTISE_PRINTF void mortise_notify(const char *format, ...);
// Sets the plugin's item in the status line, which outlasts the call, or with NULL removes it.
void mortise_set_status(const char *text);

// ---- Capabilities

// Followed by a NUL, which `length` does not count.
typedef struct {
    char *data;
    size_t length;
} mortise_bytes;

// Asks the user for a declared capability. File operations never ask by themselves.
bool mortise_request(const char *capability);

// Writes the whole file or, even after a crash or on a full disk, none of it. Keeps its mode.
bool mortise_replace(const char *path, const void *data, size_t length);

// A file's next contents, which land only if nobody else has changed it. Start one before you read
// the file. A draft that is not committed leaves nothing behind.
typedef struct {
    int32_t handle;
} mortise_draft;

bool mortise_draft_start(const char *path, mortise_draft *draft);
bool mortise_draft_write(mortise_draft draft, const void *data, size_t length);
// Ends the draft. `landed` is false if the file is no longer as it was at the start.
bool mortise_draft_commit(mortise_draft draft, bool *landed);
void mortise_draft_discard(mortise_draft draft);

// What the model had seen of a file when it made this call. Outside a conversation, a file that no
// call has shown is unknown.
typedef enum {
    MORTISE_WHOLE,
    MORTISE_PART,
    MORTISE_STALE,
    MORTISE_UNSEEN,
    MORTISE_UNKNOWN
} mortise_sight;

#define MORTISE_END UINT64_MAX

bool mortise_seen_status(const char *path, mortise_sight *sight);
// Notes that this call shows these lines of a file that it opened: from 1 to MORTISE_END for all.
bool mortise_seen_mark(const char *path, uint64_t first, uint64_t last);

typedef enum { MORTISE_READ, MORTISE_WRITE, MORTISE_EXECUTE } mortise_access;

// Whether `path` exists, and both the system and the tool's rights allow this. Sets no error.
bool mortise_allows(const char *path, mortise_access access);
// The bits that new files are made without, such as 022.
uint32_t mortise_umask(void);

// The host fills in {{secret:NAME}} in a header's value, the URL's query, a form or JSON body, and
// either part of mortise_basic_auth.
typedef struct {
    // GET by default.
    const char *method;
    const char *url;
    // Each is "name: value".
    const char *headers[MORTISE_MAX_LIST];
    mortise_bytes body;
} mortise_http_request;

typedef struct {
    int status;
    // Where a redirect leads, or NULL. Redirects are not followed.
    const char *location;
    mortise_bytes body;
    // Each is "name: value", with the name in lower case. A name can repeat. Ends with NULL.
    const char **headers;
} mortise_http_response;

bool mortise_http(const mortise_http_request *request, mortise_http_response *response);
// The values of a header, joined by commas, or NULL. Take set-cookie from `headers` instead.
const char *mortise_http_header(const mortise_http_response *response, const char *name);
// A whole header for a request: "authorization: Basic ...".
const char *mortise_basic_auth(const char *user, const char *password);

typedef struct {
    enum { MORTISE_NULL, MORTISE_INTEGER, MORTISE_REAL, MORTISE_TEXT, MORTISE_BLOB } type;
    int64_t integer;
    double real;
    // Text or a blob. In a result, a number also has its digits here.
    mortise_bytes bytes;
} mortise_value;

#define MORTISE_INTEGER(value) {.type = MORTISE_INTEGER, .integer = (value)}
#define MORTISE_REAL(value) {.type = MORTISE_REAL, .real = (value)}
// NULL binds as a null.
#define MORTISE_TEXT(value)                                                                        \
    {                                                                                              \
        .type = MORTISE_TEXT, .bytes = {.data = (char *)(value) }                                  \
    }

typedef struct {
    size_t width;
    size_t height;
    const char **columns;
    // Row after row: cells[row * width + column].
    mortise_value *cells;
} mortise_table;

// Binds `params` to $1, $2 and so on. A result past the host's cap fails.
bool mortise_sql(const char *database, const char *statement, const mortise_value *params,
                 size_t count, mortise_table *table);

// A value is text, or NULL for none. `swapped` says whether the key still held `expected`.
bool mortise_state_get(const char *key, const char **value);
bool mortise_state_set(const char *key, const char *value);
bool mortise_state_swap(const char *key, const char *expected, const char *value, bool *swapped);
// The keys that start with `prefix`, in order. Ends with NULL.
bool mortise_state_keys(const char *prefix, const char ***keys);

// A session's state needs a conversation, follows its branches, and holds up to 1 MiB.
typedef enum { MORTISE_WORKSPACE, MORTISE_SESSION } mortise_scope;

// The same, over values for this workspace or this session alone.
bool mortise_scoped_get(mortise_scope scope, const char *key, const char **value);
bool mortise_scoped_set(mortise_scope scope, const char *key, const char *value);
bool mortise_scoped_swap(mortise_scope scope, const char *key, const char *expected,
                         const char *value, bool *swapped);
bool mortise_scoped_keys(mortise_scope scope, const char *prefix, const char ***keys);

typedef struct {
    int status;
    mortise_bytes output;
    mortise_bytes errors;
} mortise_finished;

// Runs a native program to its end, in the jail. `arguments` ends with NULL.
bool mortise_run(const char *const *arguments, mortise_finished *finished);

typedef struct {
    const char *name;
    const char *description;
    // A JSON Schema.
    const char *parameters;
} mortise_offer;

// The tools on offer that this tool holds or may ask for.
const mortise_offer *mortise_offers(size_t *count);

// Whether another tool made this call, and so should get a whole result or an error.
bool mortise_is_nested(void);

typedef struct {
    const char *media_type;
    const void *data;
    size_t length;
} mortise_picture;

typedef struct {
    const char *text;
    // JSON, or NULL.
    const char *details;
    const mortise_picture *images;
    size_t image_count;
    bool is_error;
} mortise_reply;

// Calls a tool with a JSON object, and waits for it. A tool that fails sets its text as the error.
bool mortise_call(const char *name, const char *arguments, mortise_reply *reply);

// A call under way, so that several can run at once. Finish it or cancel it, once.
typedef struct {
    int32_t handle;
} mortise_pending_call;

bool mortise_call_start(const char *name, const char *arguments, mortise_pending_call *call);
// Waits for the reply, which may be an error.
mortise_reply mortise_call_finish(mortise_pending_call call);
void mortise_call_cancel(mortise_pending_call call);

// ---- Reading the conversation. Needs `conversation`. Read the JSON with mortise_string_in and its
// like.

// An object: sessionId, sessionName, model, thinking, messageCount, contextTokens, contextWindow,
// cost, isRunning and isPlanning.
bool mortise_conversation_describe(const char **json);

#define MORTISE_ALL UINT32_MAX

// A list of the `last` so many messages, or MORTISE_ALL. Each has a role and text. An "assistant"
// also has calls, each with callId, tool and arguments. A "result" has callId, tool and isError.
bool mortise_conversation_messages(uint32_t last, const char **json);
// That of the latest run, and empty before the first.
bool mortise_conversation_system_prompt(const char **text);
// A list, each with name, description and isChosen.
bool mortise_conversation_tools(const char **json);
// A list of the slash commands besides Mortise's own, each with name, description and source.
bool mortise_conversation_commands(const char **json);

// ---- Steering it. Needs `steer`.

// Queues a message for the model, to enter once the current batch of calls is done. From a command
// or an "input" hook, it starts a run if there is none.
bool mortise_steer_send(const char *text);
// The same, but it enters when the agent would otherwise stop.
bool mortise_steer_follow_up(const char *text);
// Leaves only these tools on offer. `names` ends with NULL, or is NULL to take that back.
bool mortise_steer_choose_tools(const char *const *names);
// Has one of these run once the agent is idle: /compact [FOCUS], /model NAME, /thinking LEVEL,
// /name NAME, /new, /plan or /quit.
bool mortise_steer_run_command(const char *line);
// Puts text in the user's editor, once the agent is idle.
bool mortise_steer_draft(const char *text);

// ---- The conversation's model. Needs `model`. The cost counts towards the session.

// One request, with no tools and nothing of the conversation. `instructions` may be NULL.
bool mortise_model_ask(const char *prompt, const char *instructions, const char **answer);
// Runs a sub-agent, and waits for it. `options` is NULL, or a JSON object with any of: tools (each
// needs tool:NAME; by default all that this tool holds), canWrite, role, instructions and maxTurns.
bool mortise_model_run(const char *task, const char *options, const char **answer);

// A sub-agent under way, so that several can run at once. Finish it or cancel it, once.
typedef struct {
    int32_t handle;
} mortise_agent;

bool mortise_agent_start(const char *task, const char *options, mortise_agent *agent);
bool mortise_agent_finish(mortise_agent agent, const char **answer);
void mortise_agent_cancel(mortise_agent agent);

#endif
