// Native programs.

#include "mortise_internal.h"

enum { READ_BYTES = 65536 };

typedef mortise_plugin_process_bytes_t bytes;
typedef mortise_plugin_process_borrow_channel_t channel;

static bytes lend(const char *text) { return (bytes){(uint8_t *)text, strlen(text)}; }

static void drain(channel from, mortise_buffer *into) {
    mortise_plugin_process_option_bytes_t chunk;
    guest_string_t error;
    mortise_append(into, "", 0);
    while (mortise_plugin_process_method_channel_read(from, READ_BYTES, &chunk, &error) &&
           chunk.is_some && chunk.val.len) {
        mortise_append(into, chunk.val.ptr, chunk.val.len);
        free(chunk.val.ptr);
    }
}

static mortise_finished collect(mortise_plugin_process_borrow_child_t child, channel output,
                                channel errors) {
    mortise_buffer collected[2] = {0};
    for (;;) {
        uint8_t status = 0;
        bool has_ended = mortise_plugin_process_method_child_status(child, &status);
        drain(output, &collected[0]);
        drain(errors, &collected[1]);
        if (has_ended) return (mortise_finished){status, collected[0].bytes, collected[1].bytes};
        mortise_plugin_process_list_borrow_channel_t readable = {(channel[]){output, errors}, 2},
                                                     writable = {0};
        mortise_plugin_process_list_borrow_child_t children = {&child, 1};
        mortise_plugin_process_wait(&readable, &writable, &children, UINT32_MAX);
    }
}

bool mortise_run(const char *const *arguments, mortise_finished *finished) {
    mortise_plugin_process_command_t command = {.program.tag =
                                                    MORTISE_PLUGIN_PROCESS_PROGRAM_NATIVE};
    mortise_plugin_process_environment(&command.environment);
    bytes name = lend(arguments[0]), path = lend(""), nothing = lend("/dev/null");
    for (size_t at = 0; at < command.environment.len; at++) {
        bytes variable = command.environment.ptr[at].f0;
        if (variable.len == 4 && memcmp(variable.ptr, "PATH", 4) == 0)
            path = command.environment.ptr[at].f1;
    }
    if (!mortise_plugin_process_which(&name, &path, &command.program.val.native))
        return mortise_fail("%s is not installed", arguments[0]);

    mortise_buffer words = {0};
    for (; arguments[command.arguments.len]; command.arguments.len++) {
        bytes word = lend(arguments[command.arguments.len]);
        mortise_append(&words, &word, sizeof word);
    }
    command.arguments.ptr = (void *)words.bytes.data;
    guest_string_t workspace = mortise_lend("/"), error;
    wasi_cli_environment_initial_cwd(&workspace);
    command.directory = (bytes){workspace.ptr, workspace.len};

    mortise_plugin_process_own_channel_t input;
    mortise_plugin_process_tuple2_own_channel_own_channel_t output, errors;
    if (!mortise_plugin_process_open(&nothing, MORTISE_PLUGIN_PROCESS_OPEN_MODE_READ, &input,
                                     &error) ||
        !mortise_plugin_process_pipe(&output, &error) ||
        !mortise_plugin_process_pipe(&errors, &error)) {
        return mortise_relay(error);
    }
    command.stdin_ = mortise_plugin_process_borrow_channel(input);
    command.stdout_ = mortise_plugin_process_borrow_channel(output.f1);
    command.stderr_ = mortise_plugin_process_borrow_channel(errors.f1);

    mortise_plugin_process_own_child_t child;
    bool has_started = mortise_plugin_process_spawn(&command, &child, &error);
    if (has_started) {
        *finished = collect(mortise_plugin_process_borrow_child(child),
                            mortise_plugin_process_borrow_channel(output.f0),
                            mortise_plugin_process_borrow_channel(errors.f0));
        mortise_plugin_process_child_drop_own(child);
    }
    mortise_plugin_process_own_channel_t opened[] = {input, output.f0, output.f1, errors.f0,
                                                     errors.f1};
    for (size_t at = 0; at < sizeof opened / sizeof *opened; at++)
        mortise_plugin_process_channel_drop_own(opened[at]);
    return has_started || mortise_relay(error);
}
