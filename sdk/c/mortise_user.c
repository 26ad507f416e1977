// Questions, notices and the status item.

#include "mortise_internal.h"

static mortise_no_answer why_unanswered;

mortise_no_answer mortise_why_unanswered(void) { return why_unanswered; }

static bool unanswered(mortise_plugin_user_no_answer_t cause) {
    switch (cause.tag) {
    case MORTISE_PLUGIN_USER_NO_ANSWER_NOBODY_THERE:
        why_unanswered = MORTISE_NOBODY_THERE;
        return mortise_fail("nobody is there to answer");
    case MORTISE_PLUGIN_USER_NO_ANSWER_CANCELLED:
        why_unanswered = MORTISE_CANCELLED;
        return mortise_fail("the user closed the question");
    case MORTISE_PLUGIN_USER_NO_ANSWER_TIMED_OUT:
        why_unanswered = MORTISE_TIMED_OUT;
        return mortise_fail("the user did not answer in time");
    default:
        why_unanswered = MORTISE_INVALID_QUESTION;
        return mortise_fail("the question cannot be asked: %s", mortise_keep(cause.val.invalid));
    }
}

bool mortise_confirm(const char *question, uint32_t seconds, bool *is_yes) {
    guest_string_t text = mortise_lend(question);
    mortise_plugin_user_no_answer_t cause;
    return mortise_plugin_user_confirm(&text, seconds ? &seconds : NULL, is_yes, &cause) ||
           unanswered(cause);
}

bool mortise_choose(const char *question, const char *const *options, uint32_t seconds,
                    size_t *place) {
    guest_string_t text = mortise_lend(question);
    guest_list_string_t list = mortise_lend_all(options, SIZE_MAX);
    uint32_t chosen = 0;
    mortise_plugin_user_no_answer_t cause;
    if (!mortise_plugin_user_choose(&text, &list, seconds ? &seconds : NULL, &chosen, &cause))
        return unanswered(cause);
    *place = chosen;
    return true;
}

bool mortise_input(const char *question, uint32_t seconds, const char **text) {
    guest_string_t lent = mortise_lend(question), typed;
    mortise_plugin_user_no_answer_t cause;
    if (!mortise_plugin_user_input(&lent, seconds ? &seconds : NULL, &typed, &cause))
        return unanswered(cause);
    *text = mortise_keep(typed);
    return true;
}

void mortise_notify(const char *format, ...) {
    FORMATTED(message, format);
    guest_string_t lent = mortise_lend(message);
    mortise_plugin_user_notify(&lent);
    free(message);
}

void mortise_set_status(const char *text) { mortise_plugin_user_set_status(OPTIONAL_TEXT(text)); }
