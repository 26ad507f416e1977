// Reads arguments. The host wrote this JSON, so it is valid and compact, and escapes only quotes,
// backslashes and control characters.

#include <stdio.h>

#include "mortise_internal.h"

static const char *skip_value(const char *json) {
    int depth = 0;
    for (; depth > 0 || !strchr(",:]}", *json); json++) {
        if (*json == '"') {
            for (json++; *json != '"'; json++) json += *json == '\\';
        }
        depth += (*json == '{' || *json == '[') - (*json == '}' || *json == ']');
    }
    return json;
}

static char *unquote(const char *json) {
    static const char escapes[] = "b\bf\fn\nr\rt\t\"\"\\\\//";
    mortise_buffer text = {0};
    mortise_append(&text, "", 0);
    for (json++; *json != '"'; json++) {
        char next = *json;
        if (next == '\\' && *++json == 'u') {
            next = (char)strtol((char[]){json[3], json[4], '\0'}, NULL, 16);
            json += 4;
        } else if (next == '\\') {
            next = strchr(escapes, *json)[1];
        }
        mortise_append(&text, &next, 1);
    }
    return text.bytes.data;
}

// The member or item of `json` that the first `length` bytes of `step` name.
static const char *child(const char *json, const char *step, size_t length) {
    bool is_object = *json == '{';
    if (!is_object && *json != '[') return NULL;
    long index = strtol(step, NULL, 10);
    if (json[1] == '}' || json[1] == ']') return NULL;
    while (*json != '}' && *json != ']') {
        json++;
        if (is_object) {
            char *key = unquote(json);
            bool is_wanted = strlen(key) == length && memcmp(key, step, length) == 0;
            free(key);
            json = skip_value(json) + 1;
            if (is_wanted) return json;
        } else if (index-- == 0) {
            return json;
        }
        json = skip_value(json);
    }
    return NULL;
}

static const char *find(const char *path) {
    const char *json = mortise_arguments;
    while (json && *path) {
        size_t length = strcspn(path, "/");
        json = child(json, path, length);
        path += length + (path[length] == '/');
    }
    return json && *json != 'n' ? json : NULL;
}

const char *mortise_json(const char *path) {
    const char *json = find(path);
    return json ? mortise_copy(json, (size_t)(skip_value(json) - json)).data : NULL;
}

const char *mortise_string(const char *path, const char *fallback) {
    const char *json = find(path);
    return json && *json == '"' ? unquote(json) : fallback;
}

int64_t mortise_integer(const char *path, int64_t fallback) {
    const char *json = find(path);
    if (!json) return fallback;
    char *end = NULL;
    int64_t whole = strtoll(json, &end, 10);
    // To JSON Schema, 1e3 and 10.0 are integers too.
    return *end == '.' || *end == 'e' ? (int64_t)strtod(json, NULL) : whole;
}

double mortise_number(const char *path, double fallback) {
    const char *json = find(path);
    return json ? strtod(json, NULL) : fallback;
}

bool mortise_bool(const char *path, bool fallback) {
    const char *json = find(path);
    return json ? *json == 't' : fallback;
}

const char *mortise_quote(const char *text) {
    mortise_buffer json = {0};
    mortise_append(&json, "\"", 1);
    for (; *text; text++) {
        char escape[sizeof "\\u0000"];
        if ((unsigned char)*text < ' ' || *text == '"' || *text == '\\') {
            (void)snprintf(escape, sizeof escape, "\\u%04x", (unsigned char)*text);
            mortise_append(&json, escape, sizeof escape - 1);
        } else {
            mortise_append(&json, text, 1);
        }
    }
    mortise_append(&json, "\"", 1);
    return json.bytes.data;
}
