// Write a Mortise tool in C.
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
    // For a tool: what the model reads, and a JSON Schema of type object.
    const char *description;
    const char *parameters;
    // For a hook: "before-call", "after-call" or "context".
    const char *event;
    const char *needs[MORTISE_MAX_LIST];
    // A JSON object, such as {"timeLimit": 600} for a tool or {"tools": ["bash"]} for a hook.
    const char *options;

    const char *name;
    bool (*run)(void);
    struct mortise_entry *next;
} mortise_entry;

void mortise_register(mortise_entry *entry);

// JSON as a string, with no escaping.
#define MORTISE_JSON(...) #__VA_ARGS__

// Takes the name and fields of a mortise_entry, and is followed by a body that returns bool.
#define MORTISE_TOOL(identifier, ...)                                                              \
    static bool mortise_run_##identifier(void);                                                    \
    __attribute__((constructor)) static void mortise_add_##identifier(void) {                      \
        static mortise_entry entry = {                                                             \
            .name = #identifier, .run = mortise_run_##identifier, __VA_ARGS__};                    \
        mortise_register(&entry);                                                                  \
    }                                                                                              \
    static bool mortise_run_##identifier(void)

// A hook reads its input as arguments, and prints its JSON reply, or nothing to change nothing.
#define MORTISE_HOOK MORTISE_TOOL

// ---- Arguments. A path is a name, or names and indexes joined by /, such as "items/0/sku".

// The argument's JSON, or NULL if it is missing. The empty path gives all of them.
const char *mortise_json(const char *path);
const char *mortise_string(const char *path, const char *fallback);
int64_t mortise_integer(const char *path, int64_t fallback);
double mortise_number(const char *path, double fallback);
bool mortise_bool(const char *path, bool fallback);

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

typedef struct {
    // GET by default.
    const char *method;
    const char *url;
    // Each is "name: value". The host fills in {{secret:NAME}} in a value.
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

#endif
