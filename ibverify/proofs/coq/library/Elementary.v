(** The rules about the values of exp, ln, sin, cos and atan. A rule has a lemma for each function that it takes. *)

From Coq Require Import Machin QArith Qabs Qreals.
From Ibverify Require Export Powers.
Local Open Scope R_scope.

(** ** known_range *)

Lemma known_range_exponential x : exp x > 0. Proof. apply exp_pos. Qed.

Lemma known_range_sine x : sin x >= -1 /\ sin x <= 1 /\
  (x >= 0 /\ x <= PI -> sin x >= 0) /\ (x > 0 /\ x < PI -> sin x > 0) /\
  (x >= - PI /\ x <= 0 -> sin x <= 0) /\ (x > - PI /\ x < 0 -> sin x < 0).
Proof.
  pose proof (SIN_bound x). pose proof (sin_ge_0 x). pose proof (sin_gt_0 x).
  pose proof (sin_ge_0 (- x)). pose proof (sin_gt_0 (- x)). rewrite sin_neg in *. repeat split; lra.
Qed.

Lemma known_range_cosine x : cos x >= -1 /\ cos x <= 1 /\
  (x >= - PI / 2 /\ x <= PI / 2 -> cos x >= 0) /\ (x > - PI / 2 /\ x < PI / 2 -> cos x > 0).
Proof. pose proof (COS_bound x). pose proof (cos_ge_0 x). pose proof (cos_gt_0 x). repeat split; lra. Qed.

Lemma known_range_arctangent x : atan x > - PI / 2 /\ atan x < PI / 2. Proof. apply atan_bound. Qed.

Lemma known_range_pi : PI > 3141592653 / 1000000000 /\ PI < 3141592654 / 1000000000.
Proof.
  generalize (PI_2_3_7_ineq 4). unfold tg_alt, PI_2_3_7_tg, Ratan_seq. cbn [sum_f_R0 Nat.mul Nat.add].
  rewrite !INR_IZR_INZ. cbn [Z.of_nat Pos.of_succ_nat Pos.succ]. lra.
Qed.

(** ** same_order *)

Lemma same_order_exponential x y : (x < y -> exp x < exp y) /\ (x = y -> exp x = exp y) /\ (x > y -> exp x > exp y).
Proof. repeat split; [apply exp_increasing | now intros -> | apply exp_increasing]. Qed.

Lemma same_order_logarithm x y :
  x > 0 -> y > 0 -> (x < y -> ln x < ln y) /\ (x = y -> ln x = ln y) /\ (x > y -> ln x > ln y).
Proof. repeat split; [now apply ln_increasing | now intros -> | now apply ln_increasing]. Qed.

Lemma same_order_arctangent x y : (x < y -> atan x < atan y) /\ (x = y -> atan x = atan y) /\ (x > y -> atan x > atan y).
Proof. repeat split; [apply atan_increasing | now intros -> | apply atan_increasing]. Qed.

(** ** chord_slope *)

Lemma chord_slope_exponential x y : exp x - exp y >= exp y * (x - y) /\ exp x - exp y <= exp x * (x - y).
Proof.
  assert (tangent : forall x y, exp x - exp y >= exp y * (x - y)).
  { intros a b. replace a with (b + (a - b)) at 1 by ring. rewrite exp_plus.
    pose proof (exp_ineq1_le (a - b)). pose proof (exp_pos b). nra. }
  pose proof (tangent x y). pose proof (tangent y x). lra.
Qed.

Lemma chord_slope_logarithm x y : x > 0 -> y > 0 -> x * (ln x - ln y) >= x - y /\ y * (ln x - ln y) <= x - y.
Proof. intros. generalize (chord_slope_exponential (ln x) (ln y)). rewrite !exp_ln by easy. lra. Qed.

Lemma lipschitz_by_slope f f' x y :
  (forall t, derivable_pt_lim f t (f' t)) -> (forall t, -1 <= f' t <= 1) -> Rabs (f x - f y) <= Rabs (x - y).
Proof.
  intros D B. destruct (MVT_abs f f' y x) as (c & -> & _); [auto|].
  pose proof (Rabs_le _ 1 (B c)). pose proof (Rabs_pos (x - y)). nra.
Qed.

Lemma chord_slope_sine x y : Rabs (sin x - sin y) <= Rabs (x - y).
Proof. apply (lipschitz_by_slope sin cos); [apply derivable_pt_lim_sin | apply COS_bound]. Qed.

Lemma chord_slope_cosine x y : Rabs (cos x - cos y) <= Rabs (x - y).
Proof. eapply lipschitz_by_slope; [apply derivable_pt_lim_cos | intro t; pose proof (SIN_bound t); cbn; lra]. Qed.

Lemma chord_slope_arctangent x y : Rabs (atan x - atan y) <= Rabs (x - y).
Proof.
  eapply lipschitz_by_slope; [apply derivable_pt_lim_atan | intro t; cbv beta].
  assert (/ (1 + t ^ 2) * (1 + t ^ 2) = 1) by (field; nra). nra.
Qed.

(** ** function_law *)

Lemma function_law_exp_0 : exp 0 = 1. Proof. apply exp_0. Qed.
Lemma function_law_exp_plus a b : exp (a + b) = exp a * exp b. Proof. apply exp_plus. Qed.
Lemma function_law_exp_negative a : exp (- a) = 1 / exp a. Proof. rewrite exp_Ropp. lra. Qed.
Lemma function_law_exp_times a b : exp (a * b) = exp b ** a.
Proof. rewrite power_positive_base by apply exp_pos. unfold Rpower. now rewrite ln_exp. Qed.
Lemma function_law_exp_log a : a > 0 -> exp (ln a) = a. Proof. apply exp_ln. Qed.
Lemma function_law_exp_half_log a : a > 0 -> exp (ln a / 2) = sqrt a.
Proof. intro. rewrite <- Rpower_sqrt by easy. unfold Rpower. f_equal. lra. Qed.
Lemma function_law_log_1 : ln 1 = 0. Proof. apply ln_1. Qed.
Lemma function_law_log_times a b : a > 0 -> b > 0 -> ln (a * b) = ln a + ln b. Proof. apply ln_mult. Qed.
Lemma function_law_log_quotient a b : a > 0 -> b > 0 -> ln (a / b) = ln a - ln b.
Proof. intros. unfold Rdiv. rewrite ln_mult, ln_Rinv; auto using Rinv_0_lt_compat. Qed.
Lemma function_law_log_power a b : a > 0 -> ln (a ** b) = b * ln a.
Proof. intro. rewrite power_positive_base by easy. apply ln_exp. Qed.
Lemma function_law_log_root a : a > 0 -> ln (sqrt a) = ln a / 2.
Proof. intro. now rewrite <- function_law_exp_half_log, ln_exp. Qed.
Lemma function_law_log_exp a : ln (exp a) = a. Proof. apply ln_exp. Qed.
Lemma function_law_power a b : a > 0 -> a ** b = exp (b * ln a). Proof. apply power_positive_base. Qed.
Lemma function_law_tanh a : tanh a = (exp a - exp (- a)) / (exp a + exp (- a)).
Proof. unfold tanh, sinh, cosh. pose proof (exp_pos a). pose proof (exp_pos (- a)). field. lra. Qed.
Lemma function_law_pythagoras a : cos a ** 2 = 1 - sin a ** 2.
Proof. rewrite !power_2. apply cos2. Qed.
Lemma function_law_sin_plus a b : sin (a + b) = sin a * cos b + cos a * sin b. Proof. apply sin_plus. Qed.
Lemma function_law_cos_plus a b : cos (a + b) = cos a * cos b - sin a * sin b. Proof. apply cos_plus. Qed.
Lemma function_law_sin_negative a : sin (- a) = - sin a. Proof. apply sin_neg. Qed.
Lemma function_law_cos_negative a : cos (- a) = cos a. Proof. apply cos_neg. Qed.
Lemma function_law_sin_0 : sin 0 = 0. Proof. apply sin_0. Qed.
Lemma function_law_cos_0 : cos 0 = 1. Proof. apply cos_0. Qed.
Lemma function_law_sin_30 : sin (PI / 6) = 1 / 2. Proof. apply sin_PI6. Qed.
Lemma function_law_cos_30 : cos (PI / 6) = sqrt 3 / 2. Proof. apply cos_PI6. Qed.
Lemma function_law_sin_45 : sin (PI / 4) = 1 / sqrt 2. Proof. apply sin_PI4. Qed.
Lemma function_law_cos_45 : cos (PI / 4) = 1 / sqrt 2. Proof. apply cos_PI4. Qed.
Lemma function_law_sin_60 : sin (PI / 3) = sqrt 3 / 2. Proof. apply sin_PI3. Qed.
Lemma function_law_cos_60 : cos (PI / 3) = 1 / 2. Proof. apply cos_PI3. Qed.
Lemma function_law_sin_90 : sin (PI / 2) = 1. Proof. apply sin_PI2. Qed.
Lemma function_law_cos_90 : cos (PI / 2) = 0. Proof. apply cos_PI2. Qed.
Lemma function_law_atan_negative a : atan (- a) = - atan a. Proof. apply atan_opp. Qed.
Lemma function_law_atan_reciprocal a : a > 0 -> atan (1 / a) = PI / 2 - atan a.
Proof. intro. rewrite <- atan_inv by easy. f_equal. lra. Qed.
Lemma function_law_atan_tan a : PI / 2 - a > 0 -> PI / 2 + a > 0 -> atan (sin a / cos a) = a.
Proof. intros. apply atan_tan. lra. Qed.
Lemma function_law_atan_0 : atan 0 = 0. Proof. apply atan_0. Qed.
Lemma function_law_atan_1 : atan 1 = PI / 4. Proof. apply atan_1. Qed.

(** ** replace_equals and sign_of_product *)

Lemma replace_equals {x y : R} (around : R -> R) : x = y -> around x = around y.
Proof. now intros ->. Qed.

Lemma sign_of_product_times a b : a >= 0 -> b >= 0 -> a * b >= 0. Proof. nra. Qed.
Lemma sign_of_product_times_strict a b : a > 0 -> b > 0 -> a * b > 0. Proof. nra. Qed.
Lemma sign_of_product_quotient a b : a >= 0 -> b > 0 -> a / b >= 0.
Proof. intros A B%Rinv_0_lt_compat. nra. Qed.
Lemma sign_of_product_quotient_strict a b : a > 0 -> b > 0 -> a / b > 0. Proof. apply Rdiv_lt_0_compat. Qed.
Lemma sign_of_product_power a k : a >= 0 -> a ** of_nat k >= 0.
Proof. intro. rewrite power_literal. apply Rle_ge, pow_le. lra. Qed.
Lemma sign_of_product_power_strict a k : a > 0 -> a ** of_nat k > 0. Proof. apply power_positive. Qed.
Lemma sign_of_product_square a k : a ** of_nat (2 * k) >= 0.
Proof. rewrite power_literal, pow_mult. apply Rle_ge, pow_le, pow2_ge_0. Qed.

(** ** taylor, with Cauchy's form of the remainder *)

Fixpoint factorial (k : nat) : Z := match k with O => 1 | S i => Z.of_nat k * factorial i end.
Fixpoint taylor_sum (c : nat -> R) (n : nat) (h : R) : R :=
  match n with O => c O | S i => taylor_sum c i h + c n * h ^ n / IZR (factorial n) end.

Lemma factorial_positive k : 0 < IZR (factorial k).
Proof. apply IZR_lt. induction k; [easy | now apply Z.mul_pos_pos]. Qed.

Lemma slope_is f x l m : derivable_pt_lim f x l -> l = m -> derivable_pt_lim f x m.
Proof. now intros ? <-. Qed.

Lemma taylor_remainder (f : nat -> R -> R) n x r M :
  (forall k t, derivable_pt_lim (f k) t (f (S k) t)) -> - r <= x <= r ->
  (forall t, Rmin 0 x <= t <= Rmax 0 x -> - M <= f (S n) t <= M) ->
  let gap := f O x - taylor_sum (fun k => f k 0) n x in
  let error := M * (r ^ S n / IZR (factorial n)) in - error <= gap <= error.
Proof.
  intros D Hr B gap error.
  assert (G : forall n t, derivable_pt_lim (fun t => taylor_sum (fun k => f k t) n (x - t)) t
                            (f (S n) t * (x - t) ^ n / IZR (factorial n))).
  { intros m t. induction m as [|m IH]; [eapply slope_is; [apply D | cbn; lra]|]. eapply slope_is.
    - refine (derivable_pt_lim_plus _ (fun t => f (S m) t * (x - t) ^ S m / IZR (factorial (S m))) _ _ _ IH _).
      apply (derivable_pt_lim_scal_right (fun t => f (S m) t * (x - t) ^ S m)).
      refine (derivable_pt_lim_mult _ (fun t => (x - t) ^ S m) _ _ _ (D _ _) _).
      apply (derivable_pt_lim_comp (fun t => x - t) (fun y => y ^ S m)); [|apply derivable_pt_lim_pow].
      apply (derivable_pt_lim_minus (fun _ => x) id); [apply derivable_pt_lim_const | apply derivable_pt_lim_id].
    - cbn [factorial pred pow]. rewrite mult_IZR, <- INR_IZR_INZ. pose proof (factorial_positive m).
      field. split; [lra | now apply not_0_INR]. }
  destruct (MVT_abs _ _ 0 x (fun t _ => G n t)) as (c & E & C).
  assert (start : forall c n, taylor_sum c n (x - x) = c O) by (induction n0; cbn [taylor_sum pow]; lra).
  rewrite start, !Rminus_0_r in E. fold gap in E.
  enough (Rabs gap <= error) by (pose proof (Rle_abs gap); pose proof (Rle_abs (- gap)); rewrite Rabs_Ropp in *; lra).
  pose proof (Rinv_0_lt_compat _ (factorial_positive n)) as F.
  replace error with (M * r ^ n * / IZR (factorial n) * r) by (unfold error; cbn [pow]; lra).
  rewrite E. unfold Rdiv. rewrite !Rabs_mult, <- RPow_abs, (Rabs_pos_eq (/ _)) by lra.
  assert (Rabs (x - c) <= r) by (apply Rabs_le; revert C; unfold Rmin, Rmax; destruct (Rle_dec 0 x); lra).
  repeat apply Rmult_le_compat; auto using Rmult_le_pos, pow_le, Rabs_pos, pow_incr, Rabs_le, Rlt_le, Rle_refl.
Qed.

Fixpoint sine_derivative (k : nat) : R -> R :=
  match k with O => sin | S O => cos | S (S i) => fun t => - sine_derivative i t end.

Lemma sine_derivatives k t :
  derivable_pt_lim (sine_derivative k) t (sine_derivative (S k) t) /\ -1 <= sine_derivative k t <= 1.
Proof.
  revert k. fix IH 1. intros [|[|k]].
  - split; [apply derivable_pt_lim_sin | apply SIN_bound].
  - split; [apply derivable_pt_lim_cos | apply COS_bound].
  - destruct (IH k) as [D B]. split; [apply (derivable_pt_lim_opp _ _ _ D) | cbn; lra].
Qed.

(** The same sum in rational numbers, where Coq can compute it. [c] gives the derivatives at 0. *)
Fixpoint rational_power (h : Q) (k : nat) : Q := match k with O => 1%Q | S i => (h * rational_power h i)%Q end.
Fixpoint rational_sum (c : nat -> Z) (n : nat) (h : Q) : Q :=
  match n with
  | O => inject_Z (c O)
  | S i => Qred (rational_sum c i h + inject_Z (c n) * rational_power h n / inject_Z (factorial n))
  end.
Fixpoint sine_coefficient (k : nat) : Z := match k with O => 0 | S O => 1 | S (S i) => - sine_coefficient i end.

(** Do [low] and [high] bound each v that is within (1 + w v) times the remainder's bound of the sum? *)
Definition confirms (c : nat -> Z) (w : Z) (n : nat) (h low high : Q) : bool :=
  let s := rational_sum c n h in let e := (rational_power (Qabs h) (S n) / inject_Z (factorial n))%Q in
  Qle_bool e (1 # 2) && Qle_bool (low * (1 + inject_Z w * e)) (s - e) && Qle_bool (s + e) (high * (1 - inject_Z w * e)).

Lemma real_whole z : Q2R (inject_Z z) = IZR z. Proof. unfold Q2R. cbn. lra. Qed.
Lemma real_power h k : Q2R (rational_power h k) = Q2R h ^ k.
Proof. induction k as [|k IH]; [apply (real_whole 1) | cbn [rational_power pow]; now rewrite Q2R_mult, IH]. Qed.
Lemma real_over_factorial q k : Q2R (q / inject_Z (factorial k)) = Q2R q / IZR (factorial k).
Proof.
  rewrite Q2R_div, real_whole; [easy|]. intros E%Qeq_eqR. rewrite real_whole, (real_whole 0 : Q2R 0 = 0) in E.
  pose proof (factorial_positive k). lra.
Qed.

Lemma taylor (f : nat -> R -> R) c w n h low high :
  (forall k t, derivable_pt_lim (f k) t (f (S k) t)) -> (forall k, f k 0 = IZR (c k)) -> w = 0%Z \/ w = 1%Z ->
  (let M := 1 + IZR w * f O (Q2R h) in forall t, Rmin 0 (Q2R h) <= t <= Rmax 0 (Q2R h) -> - M <= f (S n) t <= M) ->
  confirms c w n h low high = true -> Q2R low <= f O (Q2R h) <= Q2R high.
Proof.
  intros D C W B [[E%Qle_bool_imp_le%Qle_Rle L%Qle_bool_imp_le%Qle_Rle]%andb_prop H%Qle_bool_imp_le%Qle_Rle]%andb_prop.
  assert (sums : forall m, Q2R (rational_sum c m h) = taylor_sum (fun k => f k 0) m (Q2R h)).
  { induction m as [|m IH]; cbn [rational_sum taylor_sum]; rewrite C; [apply real_whole|].
    now rewrite (Qeq_eqR _ _ (Qred_correct _)), Q2R_plus, IH, real_over_factorial, Q2R_mult, real_whole, real_power. }
  assert (size : - Q2R (Qabs h) <= Q2R h <= Q2R (Qabs h)).
  { rewrite <- Q2R_opp. split; apply Qle_Rle; apply (proj1 (Qabs_Qle_condition h _) (Qle_refl _)). }
  pose proof (taylor_remainder f n _ _ _ D size B) as T. cbv zeta in T.
  assert (0 <= Q2R (Qabs h) ^ S n / IZR (factorial n)) as sign.
  { apply Rle_mult_inv_pos; [apply pow_le; lra | apply factorial_positive]. }
  rewrite <- sums in T. rewrite <- real_power, <- real_over_factorial in T, sign.
  set (e := (_ / inject_Z (factorial n))%Q) in *. change (Q2R (1 # 2)) with (1 / 2) in E.
  repeat rewrite ?Q2R_mult, ?Q2R_minus, ?Q2R_plus, ?real_whole, ?(real_whole 1 : Q2R 1 = 1) in L, H.
  clear - T L H E W sign. destruct W as [-> | ->]; nra.
Qed.

Lemma taylor_exponential n h low high x :
  x = Q2R h -> confirms (fun _ => 1%Z) 1 n h low high = true -> Q2R low <= exp x <= Q2R high.
Proof.
  intros ->. apply (taylor (fun _ => exp)); auto using derivable_pt_lim_exp, exp_0.
  intros M t [_ T%exp_monotone]. pose proof (exp_pos t). pose proof (exp_pos (Q2R h)).
  revert T. unfold M, Rmax. destruct (Rle_dec 0 _); rewrite ?exp_0; lra.
Qed.

Lemma sine_coefficients : forall k, sine_derivative k 0 = IZR (sine_coefficient k).
Proof. fix IH 1. intros [|[|k]]; [apply sin_0 | apply cos_0 | cbn; now rewrite opp_IZR, IH]. Qed.

Lemma taylor_sine n h low high x :
  x = Q2R h -> confirms sine_coefficient 0 n h low high = true -> Q2R low <= sin x <= Q2R high.
Proof.
  intros ->. apply (taylor sine_derivative); [apply sine_derivatives | apply sine_coefficients | auto |].
  intros M t _. pose proof (proj2 (sine_derivatives (S n) t)). unfold M. lra.
Qed.

Lemma taylor_cosine n h low high x :
  x = Q2R h -> confirms (fun k => sine_coefficient (S k)) 0 n h low high = true -> Q2R low <= cos x <= Q2R high.
Proof.
  intros ->. apply (taylor (fun k => sine_derivative (S k))); intros; auto using sine_coefficients.
  - apply sine_derivatives.
  - pose proof (proj2 (sine_derivatives (S (S n)) t)). unfold M. lra.
Qed.

(** Close the goal by one of these three lemmas, which has been given its arguments. *)
Ltac by_series lemma :=
  let H := fresh in generalize lemma; clear; intro H;
  lapply H; clear H; [intro H; lapply H; clear H; [|vm_cast_no_check (eq_refl true)]|];
  unfold Q2R; cbn [Qnum Qden]; lra.
