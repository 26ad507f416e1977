// Calling other tools.

#include "mortise_internal.h"

const mortise_offer *mortise_offers(size_t *count) {
    mortise_plugin_calls_list_offer_t found;
    mortise_plugin_calls_offers(&found);
    mortise_buffer offers = {0};
    for (size_t at = 0; at < found.len; at++) {
        mortise_plugin_calls_offer_t one = found.ptr[at];
        mortise_offer offer = {mortise_keep(one.name), mortise_keep(one.description),
                               mortise_keep(one.parameters)};
        mortise_append(&offers, &offer, sizeof offer);
    }
    *count = found.len;
    return (const void *)offers.bytes.data;
}

bool mortise_is_nested(void) { return mortise_plugin_calls_is_nested(); }

bool mortise_call_start(const char *name, const char *arguments, mortise_pending_call *call) {
    guest_string_t tool = mortise_lend(name), json = mortise_lend(arguments), error;
    mortise_plugin_calls_own_call_t started;
    if (!mortise_plugin_calls_static_call_start(&tool, &json, &started, &error))
        return mortise_relay(error);
    call->handle = started.__handle;
    return true;
}

mortise_reply mortise_call_finish(mortise_pending_call call) {
    mortise_plugin_calls_reply_t reply;
    mortise_plugin_calls_static_call_finish((mortise_plugin_calls_own_call_t){call.handle}, &reply);
    mortise_buffer images = {0};
    for (size_t at = 0; at < reply.images.len; at++) {
        mortise_plugin_calls_picture_t one = reply.images.ptr[at];
        mortise_picture image = {mortise_keep(one.media_type), one.data.ptr, one.data.len};
        mortise_append(&images, &image, sizeof image);
    }
    return (mortise_reply){
        .text = mortise_keep(reply.text),
        .details = reply.details.is_some ? mortise_keep(reply.details.val) : NULL,
        .images = (const void *)images.bytes.data,
        .image_count = reply.images.len,
        .is_error = reply.is_error,
    };
}

void mortise_call_cancel(mortise_pending_call call) {
    mortise_plugin_calls_call_drop_own((mortise_plugin_calls_own_call_t){call.handle});
}

bool mortise_call(const char *name, const char *arguments, mortise_reply *reply) {
    mortise_pending_call call = {0};
    if (!mortise_call_start(name, arguments, &call)) return false;
    *reply = mortise_call_finish(call);
    return !reply->is_error || mortise_fail("%s", reply->text);
}
