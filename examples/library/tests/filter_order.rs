use chainproof::{Error, Harness};

#[test]
fn the_gateway_runs_its_filters_in_the_right_order() -> Result<(), Error> {
    Harness::shared()?.run("scenarios")?.assert_passed();
    Ok(())
}
