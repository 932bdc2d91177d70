data {
  int people, trials;
  array[people, trials] int left_option, choice1, state, choice2, outcome, valid;  // From 0.
  array[people, trials] real same_chance;
  vector[6] prior_centre, prior_width, prior_spread;
}
transformed data {
  array[people] int n;
  // +1 where the second option repeats the last choice, or its side, and -1 where the first does.
  array[people] vector[trials] last = rep_array(zeros_vector(trials), people);
  array[people] vector[trials] last_side = last;
  for (i in 1:people) {
    n[i] = sum(valid[i]);
    for (t in 2:n[i]) {
      last[i, t] = 2 * choice1[i, t - 1] - 1;
      last_side[i, t] = last[i, t] * (left_option[i, t] == left_option[i, t - 1] ? 1 : -1);
    }
  }
}
parameters {
  vector[6] median;
  vector<lower=0>[6] spread;
  array[6] vector[people] z;
}
model {
  vector[people] beta = exp(median[1] + spread[1] * z[1]);
  vector[people] rate = inv_logit(median[2] + spread[2] * z[2]);
  vector[people] trace = inv_logit(median[3] + spread[3] * z[3]);
  vector[people] weight = inv_logit(median[4] + spread[4] * z[4]);
  vector[people] sticky = median[5] + spread[5] * z[5];
  vector[people] side_sticky = median[6] + spread[6] * z[6];
  median ~ normal(prior_centre, prior_width);
  spread ~ normal(0, prior_spread);
  for (k in 1:6) z[k] ~ std_normal();
  for (i in 1:people) {
    array[2] real cached = {0, 0};
    array[2, 2] real arms = rep_array(0.0, 2, 2);
    matrix[n[i], 4] leads;
    vector[n[i]] arm_lead;
    leads[:, 3] = last[i, :n[i]];
    leads[:, 4] = last_side[i, :n[i]];
    for (t in 1:n[i]) {
      int c = choice1[i, t] + 1, s = state[i, t] + 1, a = choice2[i, t] + 1;
      real error2 = outcome[i, t] - arms[s, a];
      leads[t, 1] = (2 * same_chance[i, t] - 1)
                    * (fmax(arms[2, 1], arms[2, 2]) - fmax(arms[1, 1], arms[1, 2]));
      leads[t, 2] = cached[2] - cached[1];
      arm_lead[t] = arms[s, 2] - arms[s, 1];
      cached[c] += rate[i] * fma(trace[i], error2, arms[s, a] - cached[c]);
      arms[s, a] = fma(rate[i], error2, arms[s, a]);
    }
    choice1[i, :n[i]] ~ bernoulli_logit_glm(
      leads, 0, beta[i] * [weight[i], 1 - weight[i], sticky[i], side_sticky[i]]');
    choice2[i, :n[i]] ~ bernoulli_logit(beta[i] * arm_lead);
  }
}
