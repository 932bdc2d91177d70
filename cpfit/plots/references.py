"""The works that a methods paragraph may cite, under the words that cite them."""

import re

REFERENCES = {
    "Abril-Pla et al., 2023": "Abril-Pla, O., et al. (2023). PyMC: a modern and comprehensive "
    "probabilistic programming framework in Python. PeerJ Computer Science, 9, e1516. "
    "doi:10.7717/peerj-cs.1516",
    "Daw et al., 2011": "Daw, N. D., Gershman, S. J., Seymour, B., Dayan, P., & Dolan, R. J. "
    "(2011). Model-based influences on humans' choices and striatal prediction errors. Neuron, "
    "69(6), 1204–1215. doi:10.1016/j.neuron.2011.02.027",
    "Gijsen et al., 2022": "Gijsen, S., Grundei, M., & Blankenburg, F. (2022). Active inference "
    "and the two-step task. Scientific Reports, 12, 17682.",
    "Guitart-Masip et al., 2012": "Guitart-Masip, M., et al. (2012). Go and no-go learning in "
    "reward and punishment: interactions between affect and effect. NeuroImage, 62(1), 154–166. "
    "doi:10.1016/j.neuroimage.2012.04.024",
    "Hoffman & Gelman, 2011": "Hoffman, M. D., & Gelman, A. (2011). The No-U-Turn Sampler: "
    "adaptively setting path lengths in Hamiltonian Monte Carlo.",
    "Kool et al., 2016": "Kool, W., Cushman, F. A., & Gershman, S. J. (2016). When does "
    "model-based control pay off? PLoS Computational Biology, 12, e1005090.",
    "Marković et al., 2022": "Marković, D., Reiter, A. M. F., & Kiebel, S. J. (2022). Revealing "
    "human sensitivity to a latent temporal structure of changes. Frontiers in Behavioral "
    "Neuroscience, 16, 962494.",
    "Minka, 2001": "Minka, T. P. (2001). Expectation propagation for approximate Bayesian "
    "inference. Uncertainty in Artificial Intelligence. arXiv:1301.2294",
    "Montiel Olea & Plagborg-Møller, 2019": "Montiel Olea, J. L., & Plagborg-Møller, M. (2019). "
    "Simultaneous confidence bands: theory, implementation, and an application to SVARs. Journal "
    "of Applied Econometrics, 34(1), 1–17.",
    "Rescorla & Wagner, 1972": "Rescorla, R. A., & Wagner, A. R. (1972). A theory of Pavlovian "
    "conditioning: variations in the effectiveness of reinforcement and nonreinforcement. In "
    "Classical Conditioning II: Current Research and Theory, 64–99. Appleton-Century-Crofts.",
    "Rigoux et al., 2014": "Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). "
    "Bayesian model selection for group studies: revisited. NeuroImage, 84, 971–985.",
    "Smith et al., 2020": "Smith, R., et al. (2020). Imprecise action selection in substance use "
    "disorder: evidence for active learning impairments when solving the explore-exploit "
    "dilemma. Drug and Alcohol Dependence, 215, 108208.",
    "Smith et al., 2021": "Smith, R., et al. (2021). Gut inference: a computational modelling "
    "approach. Biological Psychology, 164, 108152.",
    "Smith et al., 2022": "Smith, R., Friston, K. J., & Whyte, C. J. (2022). A step-by-step "
    "tutorial on active inference and its application to empirical data. Journal of Mathematical "
    "Psychology, 107, 102632. doi:10.1016/j.jmp.2021.102632",
    "Stephan et al., 2009": "Stephan, K. E., Penny, W. D., Daunizeau, J., Moran, R. J., & "
    "Friston, K. J. (2009). Bayesian model selection for group studies. NeuroImage, 46(4), "
    "1004–1017.",
    "Talts et al., 2018": "Talts, S., Betancourt, M., Simpson, D., Vehtari, A., & Gelman, A. "
    "(2018). Validating Bayesian inference algorithms with simulation-based calibration. "
    "arXiv:1804.06788",
    "Vehtari et al., 2017": "Vehtari, A., et al. (2017). Practical Bayesian model evaluation "
    "using leave-one-out cross-validation and WAIC. Statistics and Computing, 27(5). "
    "doi:10.1007/s11222-016-9696-4",
    "Vehtari et al., 2021": "Vehtari, A., et al. (2021). Rank-normalization, folding, and "
    "localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis, 16(2). "
    "doi:10.1214/20-BA1221",
    "Wagenmakers et al., 2010": "Wagenmakers, E.-J., Lodewyckx, T., Kuriyal, H., & Grasman, R. "
    "(2010). Bayesian hypothesis testing for psychologists: a tutorial on the Savage–Dickey "
    "method. Cognitive Psychology, 60(3), 158–189. doi:10.1016/j.cogpsych.2009.12.001",
    "Wang et al., 2022": "Wang, L., Jones, D. E., & Meng, X.-L. (2022). Warp bridge sampling: the "
    "next generation. Journal of the American Statistical Association, 117(538), 835–851.",
    "Wilson & Collins, 2019": "Wilson, R. C., & Collins, A. G. E. (2019). Ten simple rules for "
    "the computational modeling of behavioral data. eLife, 8, e49547. doi:10.7554/eLife.49547",
}


def cited_in(text: str) -> list[str]:
    text = re.sub(r" \((\d{4})\)", r", \1", text)  # As in "following Smith et al. (2020)".
    return [reference for citation, reference in REFERENCES.items() if citation in text]
