// Reads JSON where it lies. It checks only what keeps it within the text.

#include "mortise_internal.h"

enum { REPLACEMENT_CHARACTER = 0xfffd };

static const char SPACES[] = " \t\r\n";

static const char *skip_spaces(const char *json) { return json + strspn(json, SPACES); }

// The end of the value that starts at `json`, or NULL if it is empty or never ends.
static const char *skip_value(const char *json) {
    if (*json != '"' && *json != '{' && *json != '[') {
        size_t length = strcspn(json, ",:]} \t\r\n");
        return length ? json + length : NULL;
    }
    size_t depth = 0;
    bool is_quoted = false;
    for (; *json; json++) {
        if (*json == '"') {
            is_quoted = !is_quoted;
        } else if (is_quoted) {
            json += *json == '\\' && json[1];
        } else {
            depth += (*json == '{' || *json == '[') - (*json == '}' || *json == ']');
        }
        if (!is_quoted && depth == 0) return json + 1;
    }
    return NULL;
}

// What follows the value at `json` and then `separator`, or NULL.
static const char *after(const char *json, char separator) {
    const char *end = skip_value(json);
    if (!end) return NULL;
    end = skip_spaces(end);
    return *end == separator ? skip_spaces(end + 1) : NULL;
}

// The number in an escape such as \u00e9, or -1 if none starts at `json`.
static long code_unit(const char *json) {
    if (json[0] != '\\' || json[1] != 'u') return -1;
    char digits[5] = "";
    memcpy(digits, json + 2, strnlen(json + 2, 4));
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

static void append_character(mortise_buffer *text, long code) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    if (code >= 0xd800 && code < 0xe000) code = REPLACEMENT_CHARACTER;
    size_t more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    uint8_t bytes[4];
    for (size_t at = more; at > 0; at--, code >>= 6) bytes[at] = 0x80 | (code & 0x3f);
    bytes[0] = leads[more] | code;
    mortise_append(text, bytes, more + 1);
}

// `json` starts with a string that ends.
static char *unquote(const char *json) {
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    mortise_buffer text = {0};
    mortise_append(&text, "", 0);
    for (json++; *json != '"'; json++) {
        long code = code_unit(json);
        if (code < 0) {
            const char *letter = *json == '\\' ? strchr(letters, *++json) : NULL;
            mortise_append(&text, letter ? &controls[letter - letters] : json, 1);
            continue;
        }
        json += 5;
        long low = code_unit(json + 1);
        if (code >> 10 == 0xd800 >> 10 && low >= 0xdc00 && low < 0xe000) {
            code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
            json += 6;
        }
        append_character(&text, code);
    }
    return text.bytes.data;
}

static const char *member(const char *object, const char *name, size_t length) {
    for (const char *key = skip_spaces(object + 1); key && *key == '"';) {
        const char *value = after(key, ':');
        if (!value) return NULL;
        char *text = unquote(key);
        bool is_wanted = strlen(text) == length && memcmp(text, name, length) == 0;
        free(text);
        if (is_wanted) return value;
        key = after(value, ',');
    }
    return NULL;
}

static const char *item(const char *list, long index) {
    const char *json = index < 0 ? NULL : skip_spaces(list + 1);
    while (json && index-- > 0) json = after(json, ',');
    return json;
}

// A value that ends, and is not null.
static const char *find(const char *json, const char *path) {
    if (json) json = skip_spaces(json);
    while (json && *path) {
        size_t length = strcspn(path, "/");
        if (*json == '{') {
            json = member(json, path, length);
        } else {
            json = *json == '[' ? item(json, strtol(path, NULL, 10)) : NULL;
        }
        path += length + (path[length] == '/');
    }
    return json && *json != 'n' && skip_value(json) ? json : NULL;
}

static const char *copy_value(const char *json) {
    const char *end = json ? skip_value(json) : NULL;
    return end ? mortise_copy(json, (size_t)(end - json)).data : NULL;
}

static const char *find_number(const char *json, const char *path) {
    json = find(json, path);
    return json && strchr("-0123456789", *json) ? json : NULL;
}

const char *mortise_json_in(const char *json, const char *path) {
    return copy_value(find(json, path));
}

const char *mortise_string_in(const char *json, const char *path, const char *fallback) {
    json = find(json, path);
    return json && *json == '"' ? unquote(json) : fallback;
}

int64_t mortise_integer_in(const char *json, const char *path, int64_t fallback) {
    json = find_number(json, path);
    if (!json) return fallback;
    char *end = NULL;
    int64_t whole = strtoll(json, &end, 10);
    // To JSON Schema, 1e3 and 10.0 are integers too.
    return *end == '.' || *end == 'e' || *end == 'E' ? (int64_t)strtod(json, NULL) : whole;
}

double mortise_number_in(const char *json, const char *path, double fallback) {
    json = find_number(json, path);
    return json ? strtod(json, NULL) : fallback;
}

bool mortise_bool_in(const char *json, const char *path, bool fallback) {
    json = find(json, path);
    return json ? *json == 't' : fallback;
}

const char **mortise_items(const char *json) {
    json = find(json, "");
    mortise_buffer items = {0};
    for (json = json && *json == '[' ? item(json, 0) : NULL;; json = after(json, ',')) {
        const char *copy = copy_value(json);
        mortise_append(&items, (const void *)&copy, sizeof copy);
        if (!copy) return (const char **)items.bytes.data;
    }
}

const char *mortise_json(const char *path) { return mortise_json_in(mortise_arguments, path); }

const char *mortise_string(const char *path, const char *fallback) {
    return mortise_string_in(mortise_arguments, path, fallback);
}

int64_t mortise_integer(const char *path, int64_t fallback) {
    return mortise_integer_in(mortise_arguments, path, fallback);
}

double mortise_number(const char *path, double fallback) {
    return mortise_number_in(mortise_arguments, path, fallback);
}

bool mortise_bool(const char *path, bool fallback) {
    return mortise_bool_in(mortise_arguments, path, fallback);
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
