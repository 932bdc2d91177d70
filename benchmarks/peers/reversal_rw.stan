data {
  int people, trials;
  array[people, trials] int choice, outcome;  // From 0.
  vector[2] prior_centre, prior_width, prior_spread;
}
parameters {
  vector[2] median;
  vector<lower=0>[2] spread;
  array[2] vector[people] z;
}
model {
  vector[people] beta = exp(median[1] + spread[1] * z[1]);
  vector[people] rate = inv_logit(median[2] + spread[2] * z[2]);
  median ~ normal(prior_centre, prior_width);
  spread ~ normal(0, prior_spread);
  for (k in 1:2) z[k] ~ std_normal();
  for (i in 1:people) {
    // Values are kept times beta, and only the chosen option's exponential changes.
    vector[3] value = rep_vector(0.5 * beta[i], 3);
    vector[3] weight = exp(value - beta[i]);
    vector[trials] chosen;
    vector[trials] total;
    for (t in 1:trials) {
      int c = choice[i, t] + 1;
      chosen[t] = value[c];
      total[t] = sum(weight);
      value[c] += rate[i] * (outcome[i, t] ? beta[i] - value[c] : -value[c]);
      weight[c] = exp(value[c] - beta[i]);
    }
    target += sum(chosen) - trials * beta[i] - sum(log(total));
  }
}
