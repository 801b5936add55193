(** The rules about infima and limits. *)

From Coq Require Import ClassicalEpsilon.
From Ibverify Require Export Basics.

Lemma infimum_between (values : R -> Prop) bound value :
  values value -> (forall y, values y -> bound <= y) -> infimum values >= bound /\ infimum values <= value.
Proof.
  intros feasible bounded. enough (is_infimum values (infimum values)) as [lower greatest] by (split; auto using Rle_ge).
  apply (epsilon_spec (inhabits 0) (is_infimum values)).
  destruct (completeness (fun y => values (- y))) as (m & upper & least).
  - exists (- bound). intros y H%bounded. lra.
  - exists (- value). now rewrite Ropp_involutive.
  - exists (- m). split.
    + intros y H. enough (- y <= m) by lra. apply upper. now rewrite Ropp_involutive.
    + intros b H. enough (m <= - b) by lra. apply least. intros y Hy%H. lra.
Qed.

Definition unbounded (through : R -> Prop) : Prop := forall start, exists t, through t /\ t >= start.

Lemma unbounded_any : unbounded any.
Proof. intro t. exists t. split; [easy | lra]. Qed.
Lemma unbounded_whole : unbounded whole.
Proof. intro t. exists (IZR (up t)). split; [easy | left; apply archimed]. Qed.

Lemma limit_is through f l : unbounded through -> is_limit through f l -> limit through f = l.
Proof.
  intros far H. assert (L : is_limit through f (limit through f)) by exact (epsilon_spec _ _ (ex_intro _ l H)).
  apply cond_eq. intros e He. destruct (H (e / 2)) as [a A], (L (e / 2)) as [b B]; try lra.
  destruct (far (Rmax a b)) as (t & T & Ht). pose proof (Rmax_l a b). pose proof (Rmax_r a b).
  destruct (Rabs_def2 _ _ (A t T ltac:(lra))), (Rabs_def2 _ _ (B t T ltac:(lra))). apply Rabs_def1; lra.
Qed.

(** The polynomial with these coefficients, from the highest, and the one with the same from the lowest. *)
Fixpoint polynomial (coefficients : list R) (t : R) : R :=
  match coefficients with nil => 0 | cons c lower => polynomial lower t + c * t ** of_nat (length lower) end.
Fixpoint reversed (coefficients : list R) (x : R) : R :=
  match coefficients with nil => 0 | cons c higher => c + x * reversed higher x end.

Lemma polynomial_reversed cs t : t <> 0 -> polynomial cs t = reversed cs (/ t) * t ^ length cs / t.
Proof. intro. induction cs as [|c cs IH]; cbn; [|rewrite IH, power_literal]; now field. Qed.

Lemma reversed_continuous cs x : continuity_pt (reversed cs) x.
Proof.
  induction cs as [|c cs IH]; [now apply continuity_pt_const|].
  apply (continuity_pt_plus (fun _ => c) (fun x => x * reversed cs x)); [now apply continuity_pt_const|].
  apply (continuity_pt_mult id); [apply derivable_continuous_pt, derivable_pt_id | exact IH].
Qed.

(** In x = 1/t, the fraction is continuous at 0. *)
Lemma rational_limit through f p ps q qs : unbounded through -> length ps = length qs -> ~ q = 0 ->
  (forall t, through t -> t >= 1 -> f t * polynomial (cons q qs) t = polynomial (cons p ps) t) ->
  limit through f * q = p.
Proof.
  intros far degrees Hq fraction. set (P := cons p ps) in *. set (Q := cons q qs) in *.
  assert (P0 : reversed P 0 = p) by (cbn; ring). assert (Q0 : reversed Q 0 = q) by (cbn; ring).
  rewrite (limit_is through f (p / q) far); [now field|]. intros e He. rewrite <- Q0 in Hq.
  destruct (continuous_neq_0 _ 0 (reversed_continuous Q 0) Hq) as [[a Ha] nonzero].
  destruct (continuity_pt_div _ _ 0 (reversed_continuous P 0) (reversed_continuous Q 0) Hq e He) as (b & Hb & near).
  exists (1 + / a + / b). intros t T Ht. pose proof (Rinv_0_lt_compat a Ha). pose proof (Rinv_0_lt_compat b Hb).
  assert (Hx : 0 < / t) by (apply Rinv_0_lt_compat; lra).
  assert (small : forall c, 0 < c -> / c < t -> Rabs (/ t) < c).
  { intros c Hc%Rinv_0_lt_compat ?. rewrite (Rabs_pos_eq _ (weaken Hx)), <- (Rinv_inv c).
    apply Rinv_lt_contravar; [apply times_positive|]; lra. }
  specialize (nonzero (/ t) (small a Ha ltac:(lra))). rewrite Rplus_0_l in nonzero.
  replace (f t) with (reversed P (/ t) / reversed Q (/ t)).
  - rewrite <- P0, <- Q0. apply near. repeat split; [lra|]. cbn. unfold R_dist. rewrite Rminus_0_r. apply small; lra.
  - assert (Nt : t <> 0) by lra. specialize (fraction t T ltac:(lra)). rewrite !polynomial_reversed in fraction by easy.
    replace (length P) with (length Q) in fraction by (cbn; now f_equal). pose proof (pow_nonzero t (length Q) Nt).
    apply (Rmult_eq_reg_r (reversed Q (/ t) * t ^ length Q / t)); [rewrite fraction; now field|].
    unfold Rdiv. auto using Rmult_integral_contrapositive_currified, Rinv_neq_0_compat.
Qed.
