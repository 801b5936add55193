"""The network in Fourier space. A complex array is measured as its real and imaginary parts."""

from ibverify.language.claim import Claim
from ibverify.language.formula import Quantity, all_of, any_of, equal, total
from ibverify.theory.cnn.vocabulary import PAPER, dim, f, n, s


def _spectrum(name: str, meaning: str) -> tuple[Quantity, Quantity]:
    return Quantity(f"{name}_re", f"real part of {meaning}"), Quantity(f"{name}_im", f"imaginary part of {meaning}")


x_re, x_im = _spectrum("x", "the DFT of the input")
h_re, h_im = _spectrum("h", "the DFT of the last hidden layer")
w_re, w_im = _spectrum("w", "the DFT of the output weights")
K_re, K_im = _spectrum("K", "the product of the kernels' DFTs")
b_re, b_im = _spectrum("b", "the DFT of the predictor")
k_re, k_im = _spectrum("k", "the DFT of one kernel k")
c_re, c_im = _spectrum("c", "the DFT of k convolved with the input")
v_hat = Quantity("v_hat", "the modulus of the DFT of a kernel v, at each frequency")
v_norm = Quantity("v_norm", "the norm of v")

parseval = Claim(
    id="cnn.parseval",
    title="The DFT keeps the norm, also of a padded kernel",
    source=PAPER.at("Eq. 49"),
    states=equal(total(v_hat**2), v_norm**2),
)

convolution_theorem = Claim(
    id="cnn.convolution",
    title="A convolution multiplies by the kernel's conjugate spectrum",
    source=PAPER.at("Eq. 50-51"),
    states=all_of(equal(c_re, k_re * x_re + k_im * x_im), equal(c_im, k_re * x_im - k_im * x_re)),
    note="The paper's convolution is a cross-correlation, which is where the conjugate comes from.",
)

diagonal_network = Claim(
    id="cnn.lemma16",
    title="A linear CNN is diagonal in Fourier space",
    source=PAPER.at("Lemma 16"),
    states=all_of(
        equal(h_re, K_re * x_re + K_im * x_im),
        equal(h_im, K_re * x_im - K_im * x_re),
        equal(f, total(w_re * h_re + w_im * h_im)),
        equal(f, total(b_re * x_re + b_im * x_im)),
        equal(b_re, w_re * K_re - w_im * K_im),
        equal(b_im, w_re * K_im + w_im * K_re),
    ),
)

kernel_spectrum_bound = Claim(
    id="cnn.fourier_bound",
    title="A small kernel cannot favour one frequency by much",
    source=PAPER.at("Eq. 80"),
    setting=(s >= 1, s <= n, any_of(equal(dim, 1), equal(dim, 2)), v_norm >= 0),
    states=v_hat <= (s / n) ** (dim / 2) * v_norm,
    note="The paper prints the 1D case for v_norm = 1.",
)
