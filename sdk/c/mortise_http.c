// HTTP, over wasi:http.

#include <stdio.h>
#include <strings.h>

#include "mortise_internal.h"

enum { WRITE_BYTES = 4096, READ_BYTES = 65536 };

static bool failed(const char *url, const wasi_http_types_error_code_t *code) {
    switch (code->tag) {
    case WASI_HTTP_TYPES_ERROR_CODE_HTTP_REQUEST_DENIED:
    case WASI_HTTP_TYPES_ERROR_CODE_DESTINATION_IP_PROHIBITED:
        return mortise_fail("cannot get %s: the sandbox denied the request", url);
    case WASI_HTTP_TYPES_ERROR_CODE_CONNECTION_REFUSED:
        return mortise_fail("cannot get %s: the connection was refused", url);
    case WASI_HTTP_TYPES_ERROR_CODE_INTERNAL_ERROR:
        if (!code->val.internal_error.is_some) break;
        return mortise_fail("cannot get %s: %.*s", url, (int)code->val.internal_error.val.len,
                            (const char *)code->val.internal_error.val.ptr);
    default:
        break;
    }
    return mortise_fail("cannot get %s: wasi:http error %d", url, code->tag);
}

static bool add_header(wasi_http_types_own_fields_t fields, const char *line) {
    size_t length = strcspn(line, ":");
    const char *text = line + length + (line[length] == ':');
    text += strspn(text, " ");
    wasi_http_types_field_name_t name = {(uint8_t *)line, length};
    wasi_http_types_field_value_t value = {(uint8_t *)text, strlen(text)};
    wasi_http_types_header_error_t error;
    return wasi_http_types_method_fields_append(wasi_http_types_borrow_fields(fields), &name,
                                                &value, &error) ||
           mortise_fail("cannot send the header `%.*s`", (int)length, line);
}

static bool aim(wasi_http_types_borrow_outgoing_request_t outgoing,
                const mortise_http_request *request) {
    bool is_secure = strncmp(request->url, "https://", 8) == 0;
    if (!is_secure && strncmp(request->url, "http://", 7) != 0)
        return mortise_fail("%s is not an http or https URL", request->url);
    const char *host = request->url + (is_secure ? 8 : 7);
    const char *rest = host + strcspn(host, "/?#");
    mortise_buffer target = {0};
    mortise_append(&target, "/", *rest != '/');
    mortise_append(&target, rest, strcspn(rest, "#"));

    wasi_http_types_method_t method = {WASI_HTTP_TYPES_METHOD_OTHER,
                                       {mortise_lend(request->method ? request->method : "GET")}};
    wasi_http_types_scheme_t scheme = {.tag = is_secure ? WASI_HTTP_TYPES_SCHEME_HTTPS
                                                        : WASI_HTTP_TYPES_SCHEME_HTTP};
    guest_string_t authority = {(uint8_t *)host, (size_t)(rest - host)},
                   path = mortise_lend(target.bytes.data);
    return (wasi_http_types_method_outgoing_request_set_method(outgoing, &method) &&
            wasi_http_types_method_outgoing_request_set_scheme(outgoing, &scheme) &&
            wasi_http_types_method_outgoing_request_set_authority(outgoing, &authority) &&
            wasi_http_types_method_outgoing_request_set_path_with_query(outgoing, &path)) ||
           mortise_fail("cannot send a request to %s", request->url);
}

// A failed write means a failed request or an early answer, and the response says which.
static void write_body(wasi_http_types_own_outgoing_body_t body, mortise_bytes bytes) {
    wasi_http_types_own_output_stream_t stream;
    wasi_http_types_method_outgoing_body_write(wasi_http_types_borrow_outgoing_body(body), &stream);
    wasi_io_streams_stream_error_t broken;
    for (size_t sent = 0; sent < bytes.length; sent += WRITE_BYTES) {
        size_t left = bytes.length - sent;
        guest_list_u8_t chunk = {(uint8_t *)bytes.data + sent,
                                 left < WRITE_BYTES ? left : WRITE_BYTES};
        if (!wasi_io_streams_method_output_stream_blocking_write_and_flush(
                wasi_io_streams_borrow_output_stream(stream), &chunk, &broken))
            break;
    }
    wasi_io_streams_output_stream_drop_own(stream);
    wasi_http_types_error_code_t code;
    wasi_http_types_static_outgoing_body_finish(body, NULL, &code);
}

static const char **header_lines(wasi_http_types_borrow_fields_t fields) {
    wasi_http_types_list_tuple2_field_name_field_value_t entries;
    wasi_http_types_method_fields_entries(fields, &entries);
    mortise_buffer lines = {0};
    for (size_t at = 0; at <= entries.len; at++) {
        mortise_buffer line = {0};
        if (at < entries.len) {
            mortise_append(&line, entries.ptr[at].f0.ptr, entries.ptr[at].f0.len);
            mortise_append(&line, ": ", 2);
            mortise_append(&line, entries.ptr[at].f1.ptr, entries.ptr[at].f1.len);
        }
        mortise_append(&lines, (const void *)&line.bytes.data, sizeof line.bytes.data);
    }
    return (const char **)lines.bytes.data;
}

const char *mortise_http_header(const mortise_http_response *response, const char *name) {
    size_t length = strlen(name);
    mortise_buffer joined = {0};
    for (const char **line = response->headers; *line; line++) {
        if (strncasecmp(*line, name, length) != 0 || (*line)[length] != ':') continue;
        if (joined.bytes.data) mortise_append(&joined, ", ", 2);
        mortise_append(&joined, *line + length + 2, strlen(*line + length + 2));
    }
    return joined.bytes.data;
}

static bool receive(wasi_http_types_borrow_incoming_response_t incoming,
                    mortise_http_response *response) {
    wasi_http_types_own_headers_t headers =
        wasi_http_types_method_incoming_response_headers(incoming);
    wasi_http_types_list_field_value_t locations;
    wasi_http_types_method_fields_get(wasi_http_types_borrow_fields(headers),
                                      &(wasi_http_types_field_name_t){(uint8_t *)"location", 8},
                                      &locations);
    const char **lines = header_lines(wasi_http_types_borrow_fields(headers));
    wasi_http_types_fields_drop_own(headers);

    wasi_http_types_own_incoming_body_t body;
    wasi_http_types_own_input_stream_t stream;
    wasi_http_types_method_incoming_response_consume(incoming, &body);
    wasi_http_types_method_incoming_body_stream(wasi_http_types_borrow_incoming_body(body),
                                                &stream);
    mortise_buffer received = {0};
    mortise_append(&received, "", 0);
    guest_list_u8_t chunk;
    wasi_io_streams_stream_error_t end;
    while (wasi_io_streams_method_input_stream_blocking_read(
        wasi_io_streams_borrow_input_stream(stream), READ_BYTES, &chunk, &end)) {
        mortise_append(&received, chunk.ptr, chunk.len);
        if (chunk.len) free(chunk.ptr);
    }
    wasi_io_streams_input_stream_drop_own(stream);
    wasi_http_types_incoming_body_drop_own(body);

    const char *location =
        locations.len ? mortise_copy(locations.ptr->ptr, locations.ptr->len).data : NULL;
    *response = (mortise_http_response){wasi_http_types_method_incoming_response_status(incoming),
                                        location, received.bytes, lines};
    return end.tag == WASI_IO_STREAMS_STREAM_ERROR_CLOSED || mortise_fail("the response broke off");
}

bool mortise_http(const mortise_http_request *request, mortise_http_response *response) {
    wasi_http_types_own_fields_t fields = wasi_http_types_constructor_fields();
    for (size_t at = 0; at < MORTISE_MAX_LIST && request->headers[at]; at++) {
        if (!add_header(fields, request->headers[at])) return false;
    }
    if (request->body.data) {
        char length[48];
        (void)snprintf(length, sizeof length, "content-length: %zu", request->body.length);
        if (!add_header(fields, length)) return false;
    }
    wasi_http_types_own_outgoing_request_t outgoing =
        wasi_http_types_constructor_outgoing_request(fields);
    if (!aim(wasi_http_types_borrow_outgoing_request(outgoing), request)) return false;
    wasi_http_types_own_outgoing_body_t body;
    bool has_body =
        request->body.data && wasi_http_types_method_outgoing_request_body(
                                  wasi_http_types_borrow_outgoing_request(outgoing), &body);

    wasi_http_types_own_future_incoming_response_t pending;
    wasi_http_types_error_code_t code;
    if (!wasi_http_outgoing_handler_handle(outgoing, NULL, &pending, &code))
        return failed(request->url, &code);
    if (has_body) write_body(body, request->body);

    wasi_http_types_borrow_future_incoming_response_t future =
        wasi_http_types_borrow_future_incoming_response(pending);
    wasi_http_types_own_pollable_t readiness =
        wasi_http_types_method_future_incoming_response_subscribe(future);
    wasi_io_poll_method_pollable_block(wasi_io_poll_borrow_pollable(readiness));
    wasi_io_poll_pollable_drop_own(readiness);
    wasi_http_types_result_result_own_incoming_response_error_code_void_t outcome;
    wasi_http_types_method_future_incoming_response_get(future, &outcome);
    wasi_http_types_future_incoming_response_drop_own(pending);
    if (outcome.val.ok.is_err) return failed(request->url, &outcome.val.ok.val.err);

    bool succeeded =
        receive(wasi_http_types_borrow_incoming_response(outcome.val.ok.val.ok), response);
    wasi_http_types_incoming_response_drop_own(outcome.val.ok.val.ok);
    return succeeded;
}

const char *mortise_basic_auth(const char *user, const char *password) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    static const char start[] = "authorization: Basic ";
    mortise_buffer login = {0}, header = {0};
    mortise_append(&login, user, strlen(user));
    mortise_append(&login, ":", 1);
    mortise_append(&login, password, strlen(password));
    mortise_append(&header, start, sizeof start - 1);
    for (size_t at = 0; at < login.bytes.length; at += 3) {
        size_t count = login.bytes.length - at < 3 ? login.bytes.length - at : 3;
        uint8_t bytes[3] = {0};
        memcpy(bytes, login.bytes.data + at, count);
        uint32_t bits = (uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2];
        for (size_t place = 0; place < 4; place++) {
            mortise_append(&header, place <= count ? &digits[bits >> (18 - 6 * place) & 63] : "=",
                           1);
        }
    }
    return header.bytes.data;
}
