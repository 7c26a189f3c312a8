"""From blocks of samples to the spectra of the healthy microphones, and from spectra back to samples."""
