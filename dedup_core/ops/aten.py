"""The `torch.aten` ops that only compute: none is random, works in place, asserts or prints."""

COMPUTE_ONLY = """
__and__.bool __and__.Scalar __and__.Tensor __contains__.int_list __contains__.str_list __derive_index
__getitem__.t __interpolate.size_list_scale_list __lshift__.Scalar __not__ __or__.bool __or__.Tensor
__range_length __rshift__.Scalar _adaptive_avg_pool2d _adaptive_avg_pool2d_backward _adaptive_avg_pool3d
_adaptive_avg_pool3d_backward _cast_Float _cast_Long _convolution _convolution.deprecated _embedding_bag
_fake_quantize_per_tensor_affine_cachemask_tensor_qparams _index_put_impl _int_mm _linalg_det _log_softmax
_log_softmax_backward_data _make_per_channel_quantized_tensor _make_per_tensor_quantized_tensor _reshape_alias
_reshape_alias_copy _safe_softmax _scaled_mm _scaled_mm_v2 _shape_as_tensor _softmax _softmax_backward_data
_to_copy _trilinear _unsafe_index_put.hacked_twin _unsafe_view _weight_norm_interface abs absolute acos acosh
adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d
adaptive_max_pool3d add add.float add.float_int add.int add.Scalar add.str add.t add.Tensor addbmm addcdiv
addcmul addmm alias alias_copy all all.bool all.dim amax amin aminmax any any.bool any.dim any.dims arange
arange.start arange.start_step argmax argmin argsort as_strided as_strided_copy as_strided_scatter asin asinh
atan atan2 atanh atleast_1d atleast_2d avg_pool1d avg_pool2d avg_pool2d_backward avg_pool3d
avg_pool3d_backward baddbmm batch_norm bilinear binary_cross_entropy binary_cross_entropy_backward
binary_cross_entropy_with_logits bincount bitwise_and.Scalar bitwise_and.Tensor bitwise_left_shift.Tensor
bitwise_not bitwise_or.Tensor bitwise_right_shift.Tensor bitwise_xor.Tensor bmm Bool.float Bool.int
Bool.Tensor broadcast_tensors broadcast_to bucketize.Tensor cat ceil ceil.float ceil.Scalar celu
channel_shuffle chunk clamp clamp.Tensor clamp_max clamp_max.Tensor clamp_min clamp_min.Tensor clone col2im
column_stack complex constant_pad_nd contiguous conv1d conv1d.padding conv2d conv2d.padding conv3d
conv3d.padding conv_tbc conv_tbc_backward conv_transpose1d conv_transpose2d.input conv_transpose3d.input
convolution convolution_backward copy copysign.Tensor cos cosh cosine_embedding_loss cosine_similarity
count_nonzero count_nonzero.dim_IntList cpu cross_entropy_loss cuda cumprod cumsum deg2rad dequantize.self
dequantize.tensor detach detach_copy device.with_index diag diag_embed diagonal diagonal_copy diagonal_scatter
dim div div.float div.int div.Scalar div.Scalar_mode div.Tensor div.Tensor_mode dot einsum elu elu_backward
embedding embedding_bag.padding_idx embedding_dense_backward empty.memory_format empty_like empty_strided
eq.bool eq.device eq.float eq.int eq.int_list eq.Scalar eq.str eq.Tensor erf erfinv exp exp2 expand expand_as
expand_copy expm1 eye eye.m fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask
fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine.tensor_qparams
fake_quantize_per_tensor_affine_cachemask fft_fft fft_ifft fft_rfft fill.Scalar fill.Tensor fix
flatten.using_ints flip fliplr flipud Float.Scalar Float.Tensor float_power.Tensor_Tensor FloatImplicit floor
floor_divide floor_divide.Scalar floordiv.int fmax fmin fmod.Scalar fmod.Tensor frac frobenius_norm.dim full
full_like gather ge.float ge.float_int ge.int ge.Scalar ge.Tensor gelu gelu_backward glu grid_sampler
group_norm gt.float gt.float_int gt.int gt.Scalar gt.Tensor hann_window.periodic hardshrink hardsigmoid
hardswish hardtanh hardtanh_backward heaviside hstack im2col imag index.Tensor index.Tensor_hacked_twin
index_put index_put.hacked_twin index_select instance_norm Int.bool Int.float Int.Scalar Int.Tensor int_repr
IntImplicit is_floating_point isclose isfinite isinf isnan isneginf isposinf item kl_div kthvalue l1_loss
layer_norm ldexp.Tensor le.int le.Scalar le.Tensor leaky_relu leaky_relu_backward len.str len.t len.Tensor
lerp.Scalar lerp.Tensor lift_fresh_copy linalg_cross linalg_det linalg_norm linalg_qr linalg_slogdet
linalg_vector_norm linear linspace list.t log log.int log10 log1p log2 log_sigmoid log_sigmoid_backward
log_sigmoid_forward log_softmax.int logaddexp logaddexp2 logcumsumexp logical_and logical_not logical_or
logical_xor logit logsumexp lt.float lt.float_int lt.int lt.Scalar lt.Tensor masked_fill.Scalar
masked_fill.Tensor masked_scatter masked_select matmul max max.dim max.other max_pool1d
max_pool1d_with_indices max_pool2d max_pool2d_with_indices max_pool2d_with_indices_backward max_pool3d
max_pool3d_with_indices max_pool3d_with_indices_backward max_unpool2d max_unpool3d maximum mean mean.dim
meshgrid meshgrid.indexing min min.dim min.other minimum mish mm movedim.int mse_loss mse_loss_backward mul
mul.float mul.float_int mul.int mul.int_float mul.left_t mul.Scalar mul.Tensor mv nan_to_num narrow
narrow.Tensor native_batch_norm native_batch_norm_backward native_dropout_backward native_group_norm
native_group_norm_backward native_layer_norm native_layer_norm_backward ne.bool ne.float_int ne.int
ne.int_list ne.Scalar ne.str ne.Tensor neg neg.float neg.int new_empty new_empty_strided new_full new_ones
new_zeros nll_loss2d_backward nll_loss2d_forward nll_loss_backward nll_loss_forward nonzero nonzero_numpy
nonzero_static norm.Scalar norm.ScalarOpt_dim numel numpy_T one_hot ones ones_like outer pad permute
permute_copy pixel_shuffle pixel_unshuffle poisson_nll_loss polar pow.int_float pow.Scalar pow.Tensor_Scalar
pow.Tensor_Tensor prelu prod prod.dim_int quantize_per_channel quantize_per_tensor rad2deg real reciprocal
reflection_pad1d reflection_pad2d reflection_pad3d relu relu6 remainder.int remainder.Scalar remainder.Tensor
renorm repeat repeat_interleave.self_int repeat_interleave.Tensor replication_pad1d replication_pad2d
replication_pad3d reshape reshape_as rms_norm roll rot90 round round.decimals rrelu_with_noise_backward rsqrt
rsub.Scalar scalar_tensor ScalarImplicit scatter.reduce scatter.src scatter.value scatter_add
scatter_reduce.two select.int select_copy.int select_scatter selu sgn sigmoid sigmoid_backward sign signbit
silu sin sinh size size.int slice.t slice.Tensor slice_copy.Tensor slice_scatter softmax.int softplus
softplus_backward softshrink sort special_expm1 split.sizes split.Tensor split_copy.Tensor split_with_sizes
split_with_sizes_copy sqrt sqrt.int square squeeze squeeze.dim squeeze_copy squeeze_copy.dim stack std
std.correction std.dim stft stft.center sub sub.float sub.int sub.Scalar sub.Tensor sum sum.dim_IntList t
t_copy tan tanh tanh_backward tensor tensor.bool tensor.float tensor.int tensor_split.sections threshold
threshold_backward tile to.device to.dtype to.dtype_layout to.other to.prim_Device topk trace transpose.int
transpose_copy.int tril tril_indices triu triu_indices trunc type_as unbind.int unbind_copy.int unflatten.int
unfold unfold_copy unique_consecutive unique_dim unsqueeze unsqueeze_copy upsample_bilinear2d
upsample_bilinear2d.vec upsample_nearest1d upsample_nearest1d.vec upsample_nearest2d upsample_nearest2d.vec
upsample_nearest2d_backward var var.correction var.dim var_mean var_mean.correction var_mean.dim view
view.dtype view_as_complex view_as_real view_copy view_copy.dtype where.Scalar where.ScalarOther
where.ScalarSelf where.self xlogy.Tensor zero zeros zeros_like
"""
