def test_committed_coefficients_are_what_the_script_derives(script):
    derive = script("derive_coefficients")
    assert derive.TARGET.read_text(encoding="utf-8") == derive.module_source()


def test_fit_recovers_a_polynomial(script):
    derive = script("derive_coefficients")
    fit = derive.Fit("cubic", "2*x**3 - 3*x**2 + x/4 + 5", -1, 2, 4)
    with derive.gmpy2.context(precision=200):
        assert derive.chebyshev_coefficients(fit) == [2, -3, 0.25, 5]
