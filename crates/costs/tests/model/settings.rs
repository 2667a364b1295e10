use enclavelab_costs::{Calling, Runtime, SettingError, Settings, Technology};

#[test]
fn every_setting_can_be_set_by_name_within_its_limits() {
    let mut settings = Settings::FREE;
    for spec in Settings::SPECS {
        let default = settings.get(spec.name).unwrap();
        for value in [default, spec.min, spec.max] {
            assert_eq!(settings.set(spec.name, value), Ok(()), "{}", spec.name);
            assert_eq!(settings.get(spec.name), Some(value));
        }
        for value in [spec.min - 1.0, spec.max * 2.0, f64::NAN] {
            assert_eq!(
                settings.set(spec.name, value),
                Err(SettingError::OutOfRange(spec))
            );
        }
    }
    assert_eq!(
        (settings.runtime, settings.calling),
        (*Runtime::ALL.last().unwrap(), Calling::Rpc)
    );
    assert_eq!(settings.set("ocall", 1.0), Err(SettingError::Unknown));
}

#[test]
fn after_effects_grow_with_the_work_and_are_paid_once() {
    let settings = Settings {
        ocall_ns: 100.0,
        refill_ns: 40.0,
        refill_work_ns: 10.0,
        ..Settings::FREE
    };
    assert_eq!(settings.transitions_ns(0, 10.0), 0.0);
    assert_eq!(settings.transitions_ns(1, 0.0), 100.0);
    assert_eq!(settings.transitions_ns(3, 10.0), 320.0);
    assert!(settings.transitions_ns(1, 1e12) <= 140.0);
}

#[test]
fn each_runtime_names_real_settings_and_can_call_by_exits() {
    for runtime in Runtime::ALL {
        let capabilities = runtime.capabilities();
        assert!(!capabilities.title.is_empty());
        assert_eq!(capabilities.callings[0], Calling::Exit);
        for name in capabilities.own_settings {
            assert!(Settings::FREE.get(name).is_some(), "{name}");
        }
    }
}

#[test]
fn a_runtime_never_runs_on_a_technology_of_the_other_kind() {
    for &platform_technology in Technology::ALL {
        let on = |runtime| {
            Settings {
                runtime,
                platform_technology,
                ..Settings::FREE
            }
            .technology()
        };
        assert!(on(Runtime::Gramine).protection().has_enclave);
        assert!(!on(Runtime::Vm).protection().has_enclave);
        assert!([on(Runtime::Gramine), on(Runtime::Vm)].contains(&platform_technology));
    }
}
