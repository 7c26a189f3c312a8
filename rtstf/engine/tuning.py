"""The method's constants. `python -m tools.tune` searches for them, and docs/method.md says what each stage does."""

from rtstf.engine.simd.records import Record

DB = 1 / 3.0103  # a decibel, as log₂ of power


class Tuning(Record):
    """Kernels read these as they run, so that `Tuning(sharpness=0.9)` can be tried without compiling."""

    # The window pair. Shares are of the latency.
    window_lean: float = (
        1.9  # the power of the sine by which the analysis window rises: higher looks at more recent sound
    )
    window_fall: float = 0.8  # the share over which it falls again
    fade_in: float = 0.25  # the share over which a frame's output fades in
    fade_out: float = (
        3.0  # the power of the analysis window by which it fades out: the newest samples are the least sure
    )

    # Channel health. Levels are log₂ of power.
    health_s: float = 0.6  # the memory of likenesses: several syllables, and soon enough after a fault
    sensitivity_s: float = 4.0  # the memory of levels, which do not change
    first_verdict_s: float = 0.12  # likenesses mean nothing sooner
    most_swing: float = 30 * DB  # further from its running mean, a microphone has died or returned, and the mean jumps
    silent_under: float = 70 * DB  # against the loudest microphone; no working one is this far down
    return_over: float = 10 * DB  # by which a silent microphone must rise to be heard again
    faint_under: float = 20 * DB  # an unrelated microphone this far down is called silent: it is a converter's noise
    copy_over: float = 0.9995  # agreement of phases
    related_over: float = 0.45  # the correlation of spectrograms at which two microphones surely hear the same
    unrelated_under: float = 0.35  # of the best pair's correlation,
    related_again: float = 0.5  # and to come back
    steady_under: float = 0.5  # of the liveliest microphone's swing in level: hiss and hum are steady, a talker is not
    compact_over: float = 0.7  # the correlation of microphones on one board,
    outlier: float = 2.5  # and how many times further from 1 a processed channel's is,
    outlier_again: float = 1.8  # or stays
    trim_over: float = 10 * DB  # smaller differences in level are left alone: they tell talkers apart
    trim_again: float = 6 * DB
    trim_step: float = 2.5 * DB
    most_trim: float = 40 * DB
    close_over: float = 6 * DB  # a spare microphone this much louder than all selected ones has a talker of its own

    # Late channels. Peaks are of GCC-PHAT, which reaches 1 for a copy.
    least_lag_ms: float = 2.5  # shorter lags do no harm
    room_lag_ms: float = 6.5  # and up to this, the room may be the cause
    lag_peak: float = 0.15  # the peak that shows a lag,
    room_lag_peak: float = 0.4  # or one that the room could explain,
    lag_margin: float = 2.0  # if it is this many times any peak near zero
    lag_agreement: float = 0.25  # in phase, above which a fall in it is a sign of a new lag

    # TDOA
    onset_s: float = 0.01  # the memory of the energy that an onset must exceed,
    onset_margin: float = 3.6  # by this factor, so that little but direct sound counts
    usual_s: float = 0.085  # the smoothing of energy before its minimum is taken for the steady noise
    floor_rise_db: float = 10.0  # a second, by which that minimum may rise
    over_floor: float = 12.0  # times that minimum, which steady noise itself hardly ever reaches
    agreement: float = 0.094  # the width of agreement with a signature, in |aᴴz|², times √(M − 1)
    refinements: int = 3  # of each estimate
    inverted: float = (
        0.83  # what a negative peak of correlation counts for: inverted microphones are rare, side lobes are not
    )
    pool_s: float = 0.25  # the memory of the pool, in which a weak or dull voice adds up
    pool_floor: float = 6.0  # times the steady noise, over which a bin is pooled
    pool_steady: float = 0.15  # the weight of a bin that is no onset,
    pool_known: float = 0.8  # less by this share if a track explains it
    pool_most: float = 6.0  # bins' worth from one frame, so that a knock counts for no more than a syllable
    pool_trust: float = 0.25  # of a pooled estimate's evidence,
    urgent_mass: float = 0.35  # or all of it and this much more while speech has no track

    # Clusters. Distances are those of clusters.distance: on a small array, 0.05 is about 10° and 0.2 about 20°.
    distance_power: float = 0.25  # they are scaled by 4 / M to this power
    join: float = 0.024  # an estimate this near joins a candidate,
    join_held: float = 0.12  # or a source, which may have moved
    follow_estimates: float = 4.0  # a cluster is the mean of about this many
    jump_ms: float = 0.068  # a delay that differs by more is taken for a wrong peak,
    dissent: float = 0.16  # and wears down the old one at this share of its weight
    steady_trust: float = (
        0.1  # a silent source hardly follows estimates with less than this share above the steady noise
    )
    step: float = 0.04  # a source that has gone this far has taken a step
    mass_s: float = 1.8  # the memory of a cluster's evidence
    novel_khz: float = 0.5  # lower bins fit any cluster, and count for less
    novel_margin: float = 1.2  # a bin is news if it fits the estimate this many times better than any other source,
    novel_floor: float = 0.0012  # where no misfit is smaller than this
    novel_power: float = 0.47  # of the share of a frame's onsets that are news: an echo never has most of them
    leak: float = 0.01  # of a source's evidence, taken from all other clusters, since its reverberation grow with it
    heard: float = 0.2  # the evidence in one estimate by which a cluster counts as heard

    # Tracks
    trial_mass: float = 1.3  # the evidence at which a cluster is modelled, on trial,
    drop_mass: float = 0.15  # and at which it is dropped again
    near: float = 0.19  # closer clusters are one source
    far: float = 0.48  # and so are these, if the source was walking and has paused
    twins: float = 0.06  # two sources that have drifted this close are merged
    proven_s: float = 0.2  # the speech from its direction at which the other classes make room for a spare
    truer: float = 3.0  # a talker takes over a spare track nearby that has this many times their evidence
    pause_s: float = 0.5  # the shortest pause in which a source can turn up elsewhere,
    move_evidence: float = 3.7  # given this much evidence there
    walking_steps: float = 1.1  # in the last
    pace_s: float = 4.0  # seconds of speech
    trial_s: float = 1.0  # after this, a spare source that is unproven and finds no free dimension
    doubtful: float = 0.25  # has its prior cut to this, since it is probably a ghost that robs a talker
    spares: int = 3  # tracks with no voice: noises, reflections, and newcomers who are yet to be heard speaking
    share_mass: float = 10.0  # the evidence that a spare one is credited for holding all the sound
    support_s: float = 0.1  # the memory of the onsets that fit a track,
    waking_support: float = 0.8  # and the bins' worth at which it wakes
    sleep_s: float = 1.0  # a talker's track sleeps after this long without speech,
    stirred_s: float = 0.4  # and this long without such onsets
    wary_trust: float = 0.5  # of an estimate, for a talker who is not speaking
    own_microphone: float = 1.78  # 5 dB: a microphone this much stronger becomes a source's reference
    alone: float = 0.92  # a source with this gain, of a unit vector, is heard by one microphone only

    # Who is a talker. The speech network's probabilities are defined in docs/training.md.
    speech: float = 0.5  # speech starts over this,
    maybe_speech: float = 0.3  # and may go on over this
    search_speech: float = 0.25  # over this in the background or a noise, its direction is urgently wanted
    maybe_person: float = 0.3  # under this, speech beside a talker who speaks more surely opens no voice
    likely_person: float = 0.55  # over this, a frame of speech is evidence of a talker
    conviction_s: float = 0.4  # the evidence that makes one,
    brief_conviction_s: float = 0.13  # or that does once the speech is over,
    conviction_rate: float = 0.28  # if it is this share of the speech,
    orphan_conviction_s: float = 0.09  # or if its words would otherwise be lost,
    sure_conviction_s: float = 1.0  # and that makes a noise's track theirs
    conviction_memory_s: float = 2.0
    doubt_when_full: float = 2.0  # it takes this many times more if all who were promised are there,
    noise_doubt: float = 2.0  # in a noise's class,
    alike_doubt: float = 2.0  # in one that sounds like another,
    relay_doubt: float = 3.5  # if a surer track was born during its speech,
    near_doubt: float = 4.5  # and beside a talker, falling to 1
    clear: float = 0.52  # at this distance
    lean: float = 0.22  # a person this near a talker, in radians, is that talker
    noise_s: float = 0.3  # a class is a noise's if it has held this much other sound,
    noise_memory_s: float = 10.0
    alike: float = 0.6  # two classes speak the same words if their harmonics correlate more than this,
    alike_apart: float = 0.2  # and this much more for each unit of distance,
    alike_shared: float = 0.6  # but this much less if the network says that both are shared
    maybe_shared: float = 0.5  # two talkers are compared only while that adds up to this
    same_s: float = 0.04  # the excess, in seconds, that merges a provisional voice into another,
    same_talkers_s: float = 0.3  # and two talkers
    provisional_s: float = 3.0  # the longest that a voice stays provisional,
    provisional_gap_s: float = 0.5  # and the silence that ends it
    lead_memory_s: float = 0.3  # of each voice's share of the speech,
    least_lead: float = 0.03  # under which it is not speaking
    least_company: float = 0.3  # of a provisional voice's speech, that another must share to inherit it
    rescue_s: float = 0.15  # a class that is no talker's stays on an output for this long after its speech
    stray_human: float = 0.6  # and is on one whenever this much of it is speech
    stray_share: float = 0.3  # the weight of a voice's share, beside its likeness, in whose that is
    silent_trust: float = 0.1  # the least weight of what a talker's class learns,
    stray_distrust: float = 0.9  # and the most by which speech lessens that of any other class
    sound_share: float = 0.15  # of the energy, for a sound that is not speech to get an output,
    same_sound: float = 0.3  # and the distance within which it is part of another
    sound_memory_s: float = 1.0
    louder: float = 2.5  # and the factor by which it must exceed another, to take that one's

    # Cacgmm
    sharpness: float = 0.94  # the power of the likelihood
    prior_rounds: int = 3
    prior_local: float = 0.8  # the weight of a tile's own neighbourhood in its prior, against the whole frame's
    prior_side: float = 0.31  # the weight of each adjacent tile in that neighbourhood
    prior_floor: float = 0.01
    prior_reach: float = 0.5  # a tile, by which the activity above a tile fades
    first_prior: float = 0.3
    background_prior: float = 0.9  # a stronger background takes the talkers' reverberation from them

    # Spatial covariances
    loading: float = 2e-4  # on each shape's diagonal
    signature_s: float = 0.013  # the evidence that a signature counts for, times M
    background_s: float = 3.0  # and the mixture's shape for the background, which swallows a talker if left free
    diffuse: float = 0.175  # the share of the mixture's shape in a source's prior,
    diffuse_low: float = 0.58  # less by this share under 1 kHz, where the mixture is mostly other talkers' direct sound
    mixture_s: float = 8.0  # the memory of the mixture's shape
    young_s: float = 0.047  # after a claim the memory is this, plus this share of the time since
    young_rate: float = 0.126
    learn_share: float = 0.21  # the weight of the variances' shares, against the posterior, in what is learned from
    learn_power: float = 1.28  # sharpens those weights
    learn_above: float = 1.6  # the power of the activity above a tile in them: low bins alone cannot tell who is who
    learn_rising: float = 0.7  # how much more a rising point teaches than a steady one
    learn_clean: float = 0.6  # and how much less one that the class shares with others
    refresh_s: float = 1.5  # inverses are refreshed one frame less often each time this passes, to one in this
    most_refresh: int = 4
    moved_keep: float = 0.66  # of a source's statistics, for each step
    moved_s: float = 11.0  # its memory is then as at this age
    moved_doubt: float = 0.017  # and its echo filters regain this share of their first doubt
    rewired_s: float = 3.0  # the same when a microphone is added
    rewired_keep: float = 0.2
    recalled_s: float = 2.0  # the most evidence that a profile counts for, so that a stale one is soon outgrown

    # Variances
    start_past: float = 0.65  # the weight of the last frame at the start,
    round_past: float = 0.2  # and in each round
    start_background: float = 0.36  # the background starts with this share of what its posterior gives it
    start_side: float = 0.3  # the weight of each adjacent bin in the smoothing
    round_side: float = 0.27
    last_side: float = 0.335
    overshoot: float = 0.21  # lengthens each round's step, since there are few
    least_share: float = 1e-4  # of the variance at a point: a class at zero would stay there
    harmonic_gain: float = 0.54  # by which the comb is deepened
    harmonic_floor: float = 0.01  # of all the variance, under which a source's valleys are not believed
    foresight: float = 0.2  # in a recording, the weight of the next frame's variances
    beam_s: float = 1.0  # the memory of the variances behind the linear filter

    # Reverberation
    echo_hz: float = 4000.0  # above this, speech has too little energy to repay the cost
    echo_step_s: float = 0.016  # the least time between taps
    echo_doubt: float = 0.146  # the first tap's variance before any learning, and the ratio to the next one's
    echo_decay: float = 0.48
    echo_drift: float = 1.4e-4  # a second, by which those variances grow back
    echo_sure: float = 0.96  # of what an update teaches, since the taps are not truly independent
    echo_noise: float = 1.9  # the variance of what is new: this times the residual, and this of the last ones
    echo_past: float = 0.1
    echo_dry: float = 0.885  # the share of its echo that is taken from a source before it predicts the next
    echo_most: float = 1.0  # times the mixture's energy, to which that is limited, so that nothing can howl

    # Who speaks when
    speech_hold: float = 0.25  # the probability over which speech goes on
    speech_start_s: float = 0.06  # shorter sounds are not reported
    speech_gap_s: float = 0.35  # the silence that ends speech,
    blip_gap_s: float = 0.1  # and sound that was not yet speech
    speech_lead_s: float = 0.06  # by which speech starts before it is detected,
    speech_pad_s: float = 0.05  # and ends after

    # Recordings
    longer_window: float = 1.125  # than live, since there is more to learn it from,
    longer_echo: float = 1.6  # and likewise `echo_ms`
    second_window: float = 2.0  # of the second model, times the live one: longer holds more of a room's response
    second_window_panned: float = 0.625
    lead_s: float = 0.3  # by which a track trails a walker
    early_birth_s: float = 1.5  # by which a track is there before the causal engine found it,
    early_wake_s: float = 0.4  # and awake before it woke
    same_seat: float = 0.06  # two talkers whose usual positions are this near are one
    rough_s: float = 2.0  # a track's first signatures are rough for this long
    spare_s: float = 3.0  # a spare track that has lasted this long is a noise worth modelling

    def __init__(self, **changes: float) -> None:
        for name, value in ({name: getattr(Tuning, name) for name in Tuning.__annotations__} | changes).items():
            setattr(self, name, value)
