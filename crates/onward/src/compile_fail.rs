//! Mistakes that must not compile. Stable rustdoc does not check why a case fails, so each comes
//! with a twin that does compile, and differs from it in one expression.

macro_rules! rejected {
    ($($name:ident: $setup:literal, $wrong:literal, $right:literal;)*) => {$(
        #[doc = concat!("```compile_fail\nuse onward::*;\n", $setup, "\n", $wrong, "\n```")]
        #[doc = concat!("```no_run\nuse onward::*;\n", $setup, "\n", $right, "\n```")]
        mod $name {}
    )*};
}

rejected! {
    a_body_cannot_change_a_shared_variable:
        "let mut sum = 0;",
        "Threads::new().parallel_for(\"\", 0..9, |i| sum += i);",
        "sum += Threads::new().parallel_reduce(\"\", 0..9, Sum, |i| i);";
    a_body_cannot_write_by_index:
        "let mut v = HostView::<usize>::new(\"v\", [9]);",
        "Threads::new().parallel_for(\"\", 0..9, |i| v[i] = i);",
        "Threads::new().parallel_for(\"\", (0..9, &mut v), |(i, v)| *v = i);";
    a_body_cannot_read_what_its_neighbours_write:
        "let (mut v, w) = (vec![0; 9], vec![0; 9]);",
        "Threads::new().parallel_for(\"\", &mut v, |x| *x = v[0]);",
        "Threads::new().parallel_for(\"\", &mut v, |x| *x = w[0]);";
    a_body_cannot_share_a_cell:
        "let (cell, lock) = (std::cell::Cell::new(0), std::sync::Mutex::new(0));",
        "Threads::new().parallel_for(\"\", 0..9, |i| drop(cell.replace(i)));",
        "Threads::new().parallel_for(\"\", 0..9, |i| drop(lock.lock().map(|mut x| *x = i)));";
    items_must_be_able_to_change_threads:
        "let (mut rc, mut arc) = ([std::rc::Rc::new(0)], [std::sync::Arc::new(0)]);",
        "Threads::new().parallel_for(\"\", &mut rc, |_| {});",
        "Threads::new().parallel_for(\"\", &mut arc, |_| {});";
    the_halves_of_a_join_cannot_write_one_variable:
        "let (mut x, mut y) = (0, 0);",
        "join(|| x += 1, || x += 1);",
        "join(|| x += 1, || y += 1);";
    two_tasks_cannot_write_one_variable:
        "let (mut x, mut y) = (0, 0);",
        "scope(\"\", |s| { s.spawn(|_| x += 1); s.spawn(|_| x += 1) });",
        "scope(\"\", |s| { s.spawn(|_| x += 1); s.spawn(|_| y += 1) });";
    a_task_cannot_borrow_what_ends_before_it:
        "",
        "scope(\"\", |s| { let x = vec![0]; s.spawn(|_| drop(x.len())) });",
        "scope(\"\", |s| { let x = vec![0]; s.spawn(move |_| drop(x.len())) });";
    a_scope_stays_with_its_closure:
        "",
        "scope(\"\", |outer| scope(\"\", |inner| outer.spawn(|_| {})));",
        "scope(\"\", |outer| scope(\"\", |inner| inner.spawn(|_| {})));";
    the_host_cannot_index_device_memory:
        "let v = DeviceView::<f64>::zeros(Cuda::new().unwrap(), \"v\", [9]).unwrap();",
        "let x = v[0];",
        "let x = v.to_host().unwrap()[0];";
    a_host_loop_cannot_run_over_device_memory:
        "let v = DeviceView::<f64>::zeros(Cuda::new().unwrap(), \"v\", [9]).unwrap();",
        "Serial.parallel_for(\"\", &v, |_| {});",
        "Serial.parallel_for(\"\", &v.mirror(), |_| {});";
    a_gpu_kernel_cannot_be_given_host_memory:
        "let (gpu, v) = (Cuda::new().unwrap(), HostView::<f64>::new(\"v\", [9]));
         let kernel = cuda::Kernel::new(\"\", \"\");",
        "unsafe { gpu.parallel_for(\"\", 0..9, kernel, &v) };",
        "unsafe { gpu.parallel_for(\"\", 0..9, kernel, &v.to_device(gpu).unwrap()) };";
}
