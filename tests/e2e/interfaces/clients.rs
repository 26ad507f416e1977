//! Other people's clients, each through the scenarios in its script in `clients/`.

use crate::support::components::{repository, target_directory};
use crate::support::{BINARY, Ran, User};

fn play(script: &str, scenario: &str) {
    let user = User::new();
    let mut node = user.program("node");
    node.arg(repository().join(format!("tests/e2e/interfaces/clients/{script}.mjs")));
    node.arg(scenario).arg(BINARY).arg(target_directory().join("tools")).arg(&user.outside);
    assert_eq!(Ran::of(&mut node).succeeded(), "passed\n");
}

macro_rules! scenarios {
    ($script:ident: $($scenario:ident,)*) => {
        mod $script {
            $(#[test]
            fn $scenario() {
                super::play(stringify!($script), stringify!($scenario));
            })*
        }
    };
}

scenarios! { acp:
    a_conversation_has_an_edit_a_question_and_a_cancel,
    a_session_is_listed_and_loaded_by_another_process,
    sessions_run_side_by_side_in_their_own_directories,
    models_modes_and_commands_are_chosen_in_the_editor,
    forms_take_a_reason_and_a_long_list,
    context_is_attached_and_stays_data,
    the_editors_mcp_server_answers_from_its_jail,
    a_servers_questions_reach_the_editor_and_its_namesake_gives_way,
    a_wrong_or_late_answer_grants_nothing,
    bad_requests_get_errors_and_the_session_goes_on,
}

scenarios! { pi:
    getters_answer_during_a_run,
    getters_answer_during_a_run_that_is_not_saved,
    models_and_levels_cycle,
    queue_modes_say_how_many_messages_enter,
    retries_and_compaction_can_be_switched_off,
    bash_is_a_call_of_the_sandboxed_tool,
    sessions_are_named_forked_and_exported,
    a_long_session_has_a_tree,
}
