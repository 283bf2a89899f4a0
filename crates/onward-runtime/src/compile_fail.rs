//! Misuses that safe code must not be able to write. Stable rustdoc does not check why a case
//! fails, so each comes with a twin that compiles.

/// Each call compiles in an `unsafe` block, and not outside one.
macro_rules! unsafe_calls {
    ($($name:ident: $call:literal;)*) => {$(
        #[doc = concat!("```compile_fail\n", unsafe_calls!(@with "", $call), "```")]
        #[doc = concat!("```no_run\n", unsafe_calls!(@with "unsafe", $call), "```")]
        mod $name {}
    )*};
    (@with $keyword:literal, $call:literal) => {
        concat!(
            "use onward_runtime::*;\n",
            "fn misuse(thread: &'static Thread, task: NewTask, schedule: Schedule) {\n",
            $keyword, "{ let _ = ", $call, "; }\n}\n"
        )
    };
}

unsafe_calls! {
    a_task_is_not_lent_for_longer_than_it_lives: "thread.current_task()";
    a_new_task_cannot_outlive_its_parent:
        "thread.new_task(std::alloc::Layout::new::<()>(), Flags::default())";
    an_address_cannot_be_run_as_a_task: "thread.run_now(0, 0, Flags::default())";
    a_task_with_no_body_cannot_be_queued: "thread.spawn(task, &[])";
    a_body_cannot_be_run_twice: "thread.continue_task()";
    a_running_task_cannot_be_freed: "thread.end_undeferred()";
    a_scope_cannot_lose_its_group: "thread.end_taskgroup()";
    a_region_cannot_be_ended_from_inside: "thread.end_region()";
    a_loop_cannot_be_begun_inside_another: "thread.begin_loop(Space::counting(9), schedule)";
}

/// A `OnceBox` of the first type lacks the trait, and one of the second has it.
macro_rules! bounds {
    ($($name:ident: $bound:literal, $wrong:literal, $right:literal;)*) => {$(
        #[doc = concat!("```compile_fail\n", bounds!(@with $bound, $wrong), "```")]
        #[doc = concat!("```no_run\n", bounds!(@with $bound, $right), "```")]
        mod $name {}
    )*};
    (@with $bound:literal, $type:literal) => {
        concat!(
            "fn check<T: ", $bound, ">() {}\n",
            "check::<onward_runtime::OnceBox<", $type, ">>();\n"
        )
    };
}

bounds! {
    a_box_does_not_send_what_must_stay: "Send", "std::rc::Rc<u8>", "std::cell::Cell<u8>";
    a_box_does_not_share_a_cell: "Sync", "std::cell::Cell<u8>", "u8";
    a_shared_box_does_not_send_what_must_stay: "Sync", "std::sync::MutexGuard<'static, u8>", "u8";
}
