//! How much work the search for causes may take. Each trial loads a mesh, and plans some distinct configs.

/// All the trials together may load about this many resources.
const RESOURCES_LOADED: usize = 100_000;
const FEWEST_TRIALS: usize = 12;
const MOST_TRIALS: usize = 400;
/// For each distinct config that the comparison itself planned.
const PLANS_PER_JOB: usize = 2;
const FEWEST_PLANS: usize = 400;

#[derive(Clone, Copy)]
pub(super) struct Budget {
    trials: usize,
    plans: usize,
}

impl Budget {
    pub fn new(resources: usize, jobs: usize) -> Self {
        Self {
            trials: (RESOURCES_LOADED / resources.max(1)).clamp(FEWEST_TRIALS, MOST_TRIALS),
            plans: (jobs * PLANS_PER_JOB).max(FEWEST_PLANS),
        }
    }

    /// A resource's first edited line is a fair answer, so a better one is worth less.
    pub fn for_fields(self) -> Self {
        Self { trials: self.trials / 4, plans: self.plans / 4 }
    }

    /// Pays for one trial. `None` if too little is left.
    pub fn spend(&mut self, plans: usize) -> Option<()> {
        *self = Self { trials: self.trials.checked_sub(1)?, plans: self.plans.checked_sub(plans)? };
        Some(())
    }

    pub fn is_spent(self) -> bool {
        self.trials == 0 || self.plans == 0
    }
}
