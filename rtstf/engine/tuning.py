"""The engine's tuned constants.

Most were found together, by a random search over simulated and measured rooms on several seeds; docs/method.md says
what each stage does. The kernels compile them in. The health checks have theirs in channels.py.
"""

# The window pair. Shares are of the latency.
WINDOW_LEAN = 1.9  # the power of the sine by which the analysis window rises: higher looks at more recent sound
WINDOW_FALL = 0.8  # the share over which it falls again
FADE_IN = 0.25  # the share over which a frame's output fades in
FADE_OUT = 3.0  # the power of the analysis window by which it fades out: the newest samples are the least sure

# Votes
ONSET_S = 0.01  # the memory of the energy that an onset must exceed,
ONSET_MARGIN = 3.6  # by this factor, so that little but direct sound counts
USUAL_S = 0.085  # the smoothing of energy before its minimum is taken for the steady noise
FLOOR_RISE_DB = 10.0  # a second, by which that minimum may rise
OVER_FLOOR = 12.0  # times that minimum, which steady noise itself hardly ever reaches
AGREEMENT = 0.094  # the width of agreement with a signature, in |aᴴz|², times √(M − 1)
REFINEMENTS = 3  # of each vote
INVERTED = 0.83  # what a negative peak of correlation counts for: inverted microphones are rare, side lobes are not

# Places. Distances are those of places.distance: on a small array, 0.05 is about 10° and 0.2 about 20°.
JOIN = 0.024  # a vote this near joins a candidate,
JOIN_HELD = 0.125  # or a source, which may have moved
FOLLOW_VOTES = 4.0  # a place is the mean of about this many
JUMP_MS = 0.068  # a delay that differs by more is taken for a wrong peak,
DISSENT = 0.16  # and wears down the old one at this share of its weight
STEADY_TRUST = 0.1  # a silent source hardly follows votes with less than this share above the steady noise
STEP = 0.04  # a source that has gone this far has taken a step
MASS_S = 1.8  # the memory of a place's evidence
NOVEL_KHZ = 0.5  # lower bins fit any place, and count for less
NOVEL_MARGIN = 1.2  # a bin is news if it fits the vote this many times better than any other source,
NOVEL_FLOOR = 0.0012  # where no misfit is smaller than this
NOVEL_POWER = 0.47  # of the share of a frame's onsets that are news: an echo never has most of them
LEAK = 0.01  # of a source's evidence, taken from all other places, since its echoes grow with it
HEARD = 0.2  # the evidence in one vote by which a place counts as heard

# Sources
TRIAL_MASS = 1.3  # the evidence at which a place is modelled, on trial,
DROP_MASS = 0.15  # and at which it is dropped again
NEAR = 0.2  # closer places are one source
FAR = 0.48  # and so are these, if the source was walking and has paused
TWINS = 0.06  # two sources that have drifted this close are merged
PAUSE_S = 0.5  # the shortest pause in which a source can turn up elsewhere,
MOVE_PROOF = 3.7  # given this much evidence there
WALKING_STEPS = 1.1  # in the last
PACE_S = 4.0  # seconds of speech
ABSENT_S = 3.0  # a talker unheard for this long stops learning, or their class would learn the noise
TRIAL_S = 1.0  # after this, a spare source that is unproven and finds no free dimension
DOUBTFUL = 0.25  # has its prior cut to this, since it is probably a ghost that robs a talker
ASLEEP = 1e-4  # the prior of a seat where nobody is heard
OWN_MICROPHONE = 1.78  # 5 dB: a microphone this much stronger becomes a source's reference
ALONE = 0.92  # a source with this gain, of a unit vector, is heard by one microphone only

# Claims on an output
VOICED = 2.35  # noise seldom has a pitch that stands out further than this,
CLEARLY_VOICED = 2.85  # and almost never this
COMB_DEPTH = 0.66  # of log₂ power: a shallower comb is a plate ringing rather than a voice
QUIET = 0.07  # of the loudest recent frame, under which a frame is less evidence
LOUDEST_S = 10.0  # the memory of that frame
VOICE_S = 0.87  # the memory of the evidence of a voice
VOICE_SHARE_POWER = 0.73  # of the source's share of the low band, in that evidence
STRONG_PROOF, STRONG_SHARE = 20.0, 0.23  # a place with this proof is credited this share, though others have its sound
UNVOICED = 0.05  # what loud sound with no pitch counts for, with -n,
SURE_PROOF = 14.0  # or without it once its place has this proof
LEAST_VOICE = 0.0018  # seconds of such evidence for a claim,
LEAST_VOICE_ALONE = 0.036  # and if one microphone alone hears it, which any fault of that microphone resembles
LEAST_PROOF, SURE_VOICE = 1.5, 0.05  # with less proof than this, only such a voice claims: a dull one has few votes
CLAIM_PROOF, CLAIM_PROOF_TOLD = 3.7, 2.2  # the evidence of a place for a claim, without -n and with it,
MOST_VOICE, VOICE_POWER = 30.0, 0.72  # less as the voice exceeds its least, up to this many times, to this power,
CLEAR = 0.22  # and more unless it lies this far beyond NEAR from every talker
PROVEN = 7.0  # the evidence with which a source may take another's output,
GIVE_WAY_S = 2.0  # if that one has been silent for this long,
LOUDER = ((2.0, 2.5), (0.7, 8.0))  # or after (seconds) on trial its voice is (times) louder
LOUDNESS_S = 5.0  # the memory of that loudness

# Assignment
SHARPNESS = 0.94  # the power of the likelihood
PRIOR_ROUNDS = 3
PRIOR_LOCAL = 0.8  # the weight of a tile's own neighbourhood in its prior, against the whole frame's
PRIOR_SIDE = 0.31  # the weight of each adjacent tile in that neighbourhood
PRIOR_FLOOR = 0.01
PRIOR_REACH = 0.5  # a tile, by which the activity above a tile fades
FIRST_PRIOR = 0.3
BACKGROUND_PRIOR = 0.9  # a stronger background takes the talkers' reverberation from them

# The mixing estimate
LOADING = 2e-4  # on each shape's diagonal
SIGNATURE_S = 0.013  # the evidence that a signature counts for, times M
BACKGROUND_S = 3.0  # and the mixture's shape for the background, which swallows a talker if left free
DIFFUSE = 0.175  # the share of the mixture's shape in a source's prior,
DIFFUSE_LOW = 0.58  # less by this share under 1 kHz, where the mixture is mostly other talkers' direct sound
MIXTURE_S = 8.0  # the memory of the mixture's shape
YOUNG_S, YOUNG_RATE = 0.047, 0.126  # after a claim the memory is this, plus this share of the time since
LEARN_SHARE = 0.21  # the weight of the variances' shares, against the posterior, in what is learned from
LEARN_POWER = 1.28  # sharpens those weights
LEARN_ABOVE = 1.6  # the power of the activity above a tile in them: low bins alone cannot tell who is who
LEARN_RISING = 0.7  # how much more a rising point teaches than a steady one
LEARN_CLEAN = 0.6  # and how much less one that the class shares with others
REFRESH_S, MOST_REFRESH = 1.5, 4  # inverses are refreshed one frame less often each time this passes, to one in this
MOVED_KEEP = 0.66  # of a source's statistics, for each step
MOVED_S = 11.0  # its memory is then as at this age
MOVED_DOUBT = 0.017  # and its echo filters regain this share of their first doubt
REWIRED_S, REWIRED_KEEP = 3.0, 0.2  # the same when a microphone is added
RECALLED_S = 2.0  # the most evidence that a profile counts for, so that a stale one is soon outgrown

# Variances
START_PAST = 0.65  # the weight of the last frame at the start,
ROUND_PAST = 0.2  # and in each round
START_BACKGROUND = 0.36  # the background starts with this share of what its posterior gives it
START_SIDE, ROUND_SIDE, LAST_SIDE = 0.3, 0.27, 0.335  # the weight of each adjacent bin in the smoothing
OVERSHOOT = 0.21  # lengthens each round's step, since there are few
LEAST_SHARE = 1e-4  # of the variance at a point: a class at zero would stay there
HARMONIC_GAIN = 0.54  # by which the comb is deepened
HARMONIC_FLOOR = 0.01  # of all the variance, under which a source's valleys are not believed
FORESIGHT = 0.2  # in a recording, the weight of the next frame's variances
BEAM_S = 1.0  # the memory of the variances behind the linear filter

# Echoes
ECHO_HZ = 4000.0  # above this, speech has too little energy to repay the cost
ECHO_STEP_S = 0.016  # the least time between taps
ECHO_DOUBT, ECHO_DECAY = 0.146, 0.48  # the first tap's variance before any learning, and the ratio to the next one's
ECHO_DRIFT = 1.4e-4  # a second, by which those variances grow back
ECHO_SURE = 0.96  # of what an update teaches, since the taps are not truly independent
ECHO_NOISE, ECHO_PAST = 1.9, 0.1  # the variance of what is new: this times the residual, and this of the last ones
ECHO_DRY = 0.885  # the share of its echo that is taken from a source before it predicts the next
ECHO_MOST = 1.0  # times the mixture's energy, to which that is limited, so that nothing can howl

# Who speaks when. Ratios are of energy.
SPEECH_RANGE = 3e-4  # under a source's peak
PEAK_S = 5.0  # of its speech, the memory of that peak
SPEECH_HOLD = 0.01  # of all the sources: less is leakage
SPEECH_START, SPEECH_START_S = 0.35, 0.04  # speech starts once a source has had this share for this long,
SPEECH_BACK_S = 0.4  # and is dated back by up to this
NOISE_MARGIN, MOST_NOISE = 0.6, 0.01  # speech is over this times the noise, taken as at most this share of the peak
NOISE_RISE_DB = 6.0  # a second
SPEECH_GAP_S, BLIP_GAP_S = 0.3, 0.1  # the silence that ends speech, and sound that was not yet speech
SPEECH_PAD_S = 0.05
