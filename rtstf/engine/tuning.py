from rtstf.engine.compiled.records import Record

class Tuning(Record):
    # assign
    sharpness: float = 0.8
    prior_rounds: int = 3
    prior_local: float = 0.5
    prior_side: float = 0.25
    prior_past: float = 0.1
    prior_floor: float = 0.01
    prior_background: float = 1.0
    # learn
    loading: float = 0.0002
    signature_weight: float = 2.5
    diffuse: float = 0.2
    diffuse_low: float = 0.0
    background_weight: float = 1000.0
    mixture_s: float = 8.0
    young_s: float = 0.16
    young_rate: float = 0.1
    refresh_s: float = 0.064
    learn_share: float = 0.2
    learn_quiet: float = 0.0
    learn_clean: float = 0.0
    # variances
    start_past_s: float = 0.08
    start_background: float = 0.5
    start_side: float = 0.25
    round_past_s: float = 0.012
    round_side: float = 0.25
    last_side: float = 0.25
    overshoot: float = 0.3
    least_share: float = 1e-4
    background_gain: float = 0.7
    tail_share: float = 0.0
    harmonic_gain: float = 0.5
    harmonic_floor: float = 0.005
    # echoes
    echo_hz: float = 3000.0
    echo_step_s: float = 0.032
    echo_doubt: float = 0.04
    echo_decay: float = 0.8
    echo_drift: float = 3e-6
    echo_dry: float = 0.4
    echo_clip: float = 2.0
    echo_noise: float = 1.0
    echo_past: float = 0.3
    echo_gain: float = 1.0
    echo_sure: float = 1.0
    # find
    onset_s: float = 0.031
    onset_margin: float = 2.0
    agree: float = 0.1
    refine: int = 3
    inverted: float = 0.85
    join: float = 0.05
    join_held: float = 0.1
    follow: float = 5.0
    follow_khz: float = 1.0
    jump_ms: float = 0.0625
    dissent: float = 0.3
    mass_s: float = 3.0
    novel_khz: float = 1.0
    novel_power: float = 1.0
    leak: float = 0.01
    near: float = 0.2
    far: float = 0.5
    class_mass: float = 2.0
    claim_mass: float = 6.0
    told_mass: float = 4.0
    claim_voice: float = 0.01
    moved: float = 0.04
    moved_keep: float = 0.7
    moved_doubt: float = 0.1
    beam_s: float = 1.0
