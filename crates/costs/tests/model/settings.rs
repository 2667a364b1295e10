use enclavelab_costs::{Calling, Runtime, SettingError, Settings};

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
        (Runtime::Vm, Calling::SseSoftware)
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
