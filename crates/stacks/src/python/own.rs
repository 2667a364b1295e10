//! Which Python code is the user's own.

/// `caller_is_own` is true for a frame that has no caller.
pub fn is_own(name: &str, file: &str, caller_is_own: bool) -> bool {
    if file.starts_with("<frozen ") {
        return false;
    }
    if file.starts_with('<') {
        // `python -c` gives such a name, and so do libraries to the code that they generate.
        let is_run_by_library = name.starts_with('<') && !caller_is_own;
        return !is_run_by_library && !name.starts_with("__create_fn__");
    }
    let parents = std::iter::once("").chain(file.split('/'));
    !(parents.zip(file.split('/'))).any(|(parent, folder)| holds_libraries(parent, folder))
}

fn holds_libraries(parent: &str, folder: &str) -> bool {
    let version = (folder.strip_prefix("python3")).map(|rest| rest.trim_end_matches(".zip"));
    let is_standard = matches!(parent, "lib" | "lib64")
        && version.is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || c == '.'));
    is_standard || matches!(folder, "site-packages" | "dist-packages")
}

#[cfg(test)]
mod tests {
    use super::is_own;

    #[test]
    fn libraries_are_not_the_users() {
        for file in [
            "/usr/lib/python3.11/os.py",
            "/usr/lib64/python312.zip/os.py",
            "/usr/lib/python3/dist-packages/yaml/reader.py",
            "/app/.venv/Lib/site-packages/flask/app.py",
            "<frozen importlib._bootstrap>",
        ] {
            assert!(!is_own("f", file, true), "{file}");
        }
        for file in [
            "app.py",
            "/srv/python3.11/app.py",
            "/srv/lib/python3-tools/app.py",
        ] {
            assert!(is_own("f", file, false), "{file}");
        }
    }

    #[test]
    fn code_from_a_string_is_the_users_unless_a_library_made_it() {
        assert!(is_own("<module>", "<string>", true));
        assert!(is_own("work", "<string>", false));
        assert!(!is_own("<module>", "<string>", false));
        assert!(!is_own("__create_fn__.<locals>.__init__", "<string>", true));
    }
}
