// Grants and SQL.

#include <stdio.h>

#include "mortise_internal.h"

bool mortise_request(const char *capability) {
    guest_string_t wanted = mortise_lend(capability), error;
    return mortise_plugin_grants_request(&wanted, &error) || mortise_relay(error);
}

static mortise_plugin_sql_value_t to_host(mortise_value value) {
    typedef mortise_plugin_sql_value_t host;
    switch (value.type) {
    case MORTISE_INTEGER:
        return (host){MORTISE_PLUGIN_SQL_VALUE_INTEGER, {.integer = value.integer}};
    case MORTISE_REAL:
        return (host){MORTISE_PLUGIN_SQL_VALUE_REAL, {.real = value.real}};
    case MORTISE_TEXT:
        if (!value.bytes.data) return (host){.tag = MORTISE_PLUGIN_SQL_VALUE_NULL};
        return (host){MORTISE_PLUGIN_SQL_VALUE_TEXT, {.text = mortise_lend(value.bytes.data)}};
    case MORTISE_BLOB:
        return (host){MORTISE_PLUGIN_SQL_VALUE_BLOB,
                      {.blob = {(uint8_t *)value.bytes.data, value.bytes.length}}};
    default:
        return (host){.tag = MORTISE_PLUGIN_SQL_VALUE_NULL};
    }
}

static mortise_value from_host(mortise_plugin_sql_value_t value) {
    mortise_value cell = {.type = MORTISE_NULL};
    char digits[32] = "";
    switch (value.tag) {
    case MORTISE_PLUGIN_SQL_VALUE_TEXT:
        return (mortise_value){MORTISE_TEXT,
                               .bytes = mortise_copy(value.val.text.ptr, value.val.text.len)};
    case MORTISE_PLUGIN_SQL_VALUE_BLOB:
        return (mortise_value){MORTISE_BLOB,
                               .bytes = mortise_copy(value.val.blob.ptr, value.val.blob.len)};
    case MORTISE_PLUGIN_SQL_VALUE_REAL:
        cell = (mortise_value)MORTISE_REAL(value.val.real);
        (void)snprintf(digits, sizeof digits, "%.15g", cell.real);
        break;
    case MORTISE_PLUGIN_SQL_VALUE_BOOLEAN:
    case MORTISE_PLUGIN_SQL_VALUE_INTEGER:
        cell = (mortise_value)MORTISE_INTEGER(
            value.tag == MORTISE_PLUGIN_SQL_VALUE_BOOLEAN ? value.val.boolean : value.val.integer);
        cell.real = (double)cell.integer;
        (void)snprintf(digits, sizeof digits, "%lld", (long long)cell.integer);
        break;
    default:
        break;
    }
    cell.bytes = mortise_copy(digits, strlen(digits));
    return cell;
}

bool mortise_sql(const char *database, const char *statement, const mortise_value *params,
                 size_t count, mortise_table *table) {
    mortise_buffer values = {0}, columns = {0}, cells = {0};
    for (size_t at = 0; at < count; at++) {
        mortise_plugin_sql_value_t value = to_host(params[at]);
        mortise_append(&values, &value, sizeof value);
    }
    guest_string_t name = mortise_lend(database), text = mortise_lend(statement), error;
    mortise_plugin_sql_list_value_t bound = {(void *)values.bytes.data, count};
    mortise_plugin_sql_table_t found;
    if (!mortise_plugin_sql_query(&name, &text, &bound, NULL, &found, &error))
        return mortise_relay(error);
    if (found.truncated)
        return mortise_fail("the result is too large after %zu rows; narrow the query",
                            found.rows.len);

    for (size_t column = 0; column < found.columns.len; column++) {
        const char *heading =
            mortise_copy(found.columns.ptr[column].ptr, found.columns.ptr[column].len).data;
        mortise_append(&columns, (const void *)&heading, sizeof heading);
    }
    for (size_t row = 0; row < found.rows.len; row++) {
        for (size_t column = 0; column < found.columns.len; column++) {
            mortise_value cell = from_host(found.rows.ptr[row].ptr[column]);
            mortise_append(&cells, &cell, sizeof cell);
        }
    }
    *table = (mortise_table){found.columns.len, found.rows.len, (const char **)columns.bytes.data,
                             (void *)cells.bytes.data};
    mortise_plugin_sql_table_free(&found);
    return true;
}
