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

MORTISE_HOOK(guard, .event = "before-call", .options = "{\"tools\":[\"echo\"]}") {
    if (strcmp(mortise_string("arguments/text", ""), "forbidden") != 0) return true;
    return mortise_print("{\"block\":%s}", mortise_quote("not that"));
}
