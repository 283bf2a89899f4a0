//! Help, the manual page and completions.

use crate::support::*;

#[test]
fn help_and_the_manual_page_give_examples_for_each_command() {
    let page = onward(&["man"]).finish().quiet_output();
    assert!(page.contains(".TH onward 1"), "{page}");
    for name in ["run", "attach", "explain", "install", "completions", "man"] {
        let help = onward(&[name, "--help"]).finish().quiet_output();
        let (_, examples) = help.split_once("Example").unwrap();
        assert!(examples.contains(&format!("onward {name}")), "{help}");
        assert!(page.contains(&format!(".SH {}", name.to_uppercase())));
    }
}

#[test]
fn bash_completes_an_options_values() {
    let script = r#"source <("$ONWARD" completions bash)
        COMP_WORDS=(onward run --runtime sy) COMP_CWORD=3
        _onward onward sy --runtime
        echo "${COMPREPLY[@]}""#;
    assert_eq!(shell(script).finish().quiet_output(), "system\n");
}

#[test]
fn help_is_in_colour_on_a_terminal_unless_that_is_refused() {
    let is_coloured = |no_color| {
        let mut on_terminal = shell(r#"script --quiet --command '"$ONWARD" --help' /dev/null"#);
        on_terminal.envs([("TERM", "xterm"), ("NO_COLOR", no_color)]);
        on_terminal.finish().quiet_output().contains('\x1b')
    };
    assert!(is_coloured("") && !is_coloured("1"));
}
