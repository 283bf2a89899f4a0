//! What stands for the device library's routines in a [light kernel](super::teams).

use super::function::{Call, Function};

/// Where a routine is called.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// In the leader's code.
    Serial,
    /// In a parallel region whose threads are warps.
    Parallel,
    /// In one whose threads are lanes. Only the inquiries about teams are answered there.
    Lanes,
}

/// Sets `%team_threads` to the threads of the parallel region. The block's last warp is none of them.
const THREADS: &str = "
    .reg .u32 %team_threads,%team_workers;
    ld.shared.u32 %team_threads,[%onward_allowed];
    mov.u32 %team_workers,%ntid.y;
    sub.u32 %team_workers,%team_workers,1;
    min.u32 %team_threads,%team_threads,%team_workers;";

/// The text of a function, with each routine that may be in that place expanded.
pub(super) fn expand(text: &str, place: Place) -> Option<String> {
    let function = Function::parse(text)?;
    let mut draft = function.draft();
    for call in function.calls()? {
        if let Some(code) = code(&call, place) {
            call.replace(&mut draft, code);
        }
    }
    Some(draft.join("\n"))
}

/// The code in the place of a call. Gives `None` if that is no routine, or none that may be here.
/// The first argument of `GOMP_parallel` must have become the number of the region.
fn code(call: &Call<'_>, place: Place) -> Option<String> {
    let result = call.result;
    let code = match (call.callee, &call.arguments[..], place) {
        ("omp_get_num_teams", [], _) => format!("ld.shared.u32 {},[%onward_teams];", result?),
        ("omp_get_team_num", [], _) => format!("ld.shared.u32 {},[%onward_team];", result?),
        ("omp_get_num_threads", [], Place::Serial) => format!("mov.u32 {},1;", result?),
        ("omp_get_thread_num", [], Place::Serial) => format!("mov.u32 {},0;", result?),
        ("GOMP_barrier", [], Place::Serial) => String::new(),
        ("GOMP_teams4", &[least, most, limit, is_first], Place::Serial) => {
            next_team([least, most, limit, is_first], result?)
        }
        ("GOMP_parallel", &[region, data, wanted, _], Place::Serial) => {
            parallel(region, data, wanted)
        }
        ("omp_get_num_threads", [], Place::Parallel) => {
            format!("{THREADS}\nmov.u32 {},%team_threads;", result?)
        }
        ("omp_get_thread_num", [], Place::Parallel) => format!("mov.u32 {},%tid.y;", result?),
        ("GOMP_barrier", [], Place::Parallel) => format!(
            "{THREADS}
            mul.lo.u32 %team_threads,%team_threads,32;
            bar.warp.sync 0xffffffff;
            barrier.sync 1,%team_threads;"
        ),
        _ => return None,
    };
    Some(format!("{{\n{code}\n}}"))
}

/// Says whether this block has another team to run. It runs those with its own number, modulo the
/// number of blocks. Zero stands for a bound that was not asked for.
fn next_team([least, most, limit, is_first]: [&str; 4], result: &str) -> String {
    format!(
        ".reg .pred %team_is,%team_is_first;
        .reg .u32 %team_blocks,%team_count,%team_number,%team_first;
        mov.u32 %team_blocks,%nctaid.x;
        min.u32 %team_count,%team_blocks,{most};
        max.u32 %team_count,%team_count,{least};
        setp.eq.u32 %team_is,{most},0;
        selp.u32 %team_count,%team_blocks,%team_count,%team_is;
        ld.shared.u32 %team_number,[%onward_team];
        add.u32 %team_number,%team_number,%team_blocks;
        mov.u32 %team_first,%ctaid.x;
        setp.ne.u32 %team_is_first,{is_first},0;
        selp.u32 %team_number,%team_first,%team_number,%team_is_first;
        @!%team_is_first ld.shared.u32 %team_count,[%onward_teams];
        // Every lane reads the old number before any writes the new one.
        bar.warp.sync 0xffffffff;
        st.shared.u32 [%onward_teams],%team_count;
        st.shared.u32 [%onward_team],%team_number;
        setp.ne.and.u32 %team_is,{limit},0,%team_is_first;
        @%team_is st.shared.u32 [%onward_thread_limit],{limit};
        setp.lt.u32 %team_is,%team_number,%team_count;
        selp.u32 {result},1,0,%team_is;"
    )
}

/// Lets the workers go, and waits until they are back.
fn parallel(region: &str, data: &str, wanted: &str) -> String {
    format!(
        ".reg .pred %team_is;
        .reg .u32 %team_allowed;
        st.shared.u32 [%onward_region],{region};
        st.shared.u64 [%onward_data],{data};
        ld.shared.u32 %team_allowed,[%onward_thread_limit];
        setp.ne.u32 %team_is,{wanted},0;
        @%team_is min.u32 %team_allowed,%team_allowed,{wanted};
        st.shared.u32 [%onward_allowed],%team_allowed;
        bar.warp.sync 0xffffffff;
        barrier.sync 0;
        barrier.sync 0;"
    )
}
