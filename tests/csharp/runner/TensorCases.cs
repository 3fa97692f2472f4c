using System.Runtime.CompilerServices;

static class TensorCases
{
    public static void BothSpellingsDescribeATensor()
    {
        int[,] elements = { { 1, 2, 3 }, { 4, 5, 6 } };
        long[] shape = [2, 3];
        using var tensor = new Tensor(elements, shape, ElementType.int32);
        shape[0] = tensor.Shape[1] = 9;
        Same<long>(tensor.Shape, [2, 3]);
        Same<long>(tensor.Shape(), [2, 3]);
        Equal((tensor.ElementType, tensor.Type(), tensor.NumElements()), (ElementType.int32, ElementType.int32, 6));
        Equal<object>(tensor.Data, elements);
        elements[1, 2] = 7;
        Same(tensor.GetData<int>(), [1, 2, 3, 4, 5, 7]);
    }

    public static unsafe void ATensorViewsTheCallersMemory()
    {
        double* elements = stackalloc double[] { 1.5, 2.5 };
        using var tensor = new Tensor(data: (IntPtr)elements, shape: [2], type: ElementType.float64);
        double[] copy = (double[])tensor.Data;
        elements[1] = 4;
        Same(tensor.GetData<double>(), [1.5, 4]);
        Same<double>(copy, [1.5, 2.5]);
    }

    public static void EachTypeHasItsNumberAndItsArray()
    {
        (long, Type)[] types =
        {
            (1, typeof(float)), (2, typeof(byte)), (3, typeof(sbyte)), (4, typeof(ushort)), (5, typeof(short)),
            (6, typeof(int)), (7, typeof(long)), (9, typeof(bool)), (10, typeof(Half)), (11, typeof(double)),
            (12, typeof(uint)), (13, typeof(ulong)), (16, typeof(ushort)),
        };
        foreach (var (number, type) in types)
        {
            Equal(new Tensor(Array.CreateInstance(type, 3), [3], (ElementType)number).NumElements(), 3);
            Equal(new Tensor(IntPtr.Zero, [3], (ElementType)number).Data.GetType(), type.MakeArrayType());
        }
        Same(new Tensor(new ushort[] { 0x3c00 }, [], ElementType.float16).GetData<Half>(), [Half.One]);
        Equal(new Tensor(Array.Empty<float>(), [4, 0], ElementType.float32).GetData<float>().Length, 0);
    }

    public static void AnArrayMustFitItsTypeAndShape()
    {
        Throws<ArgumentException>(() => new Tensor(new int[2], [2], ElementType.float32), "System.Int32");
        Throws<ArgumentException>(() => new Tensor(new int[5], [2, 3], ElementType.int32), "[2, 3] needs 6");
        Throws<ArgumentException>(() => new Tensor(new string[1], [1], ElementType.string_t), "string_t");
        Throws<ArgumentOutOfRangeException>(() => new Tensor(new int[2], [-1, -2], ElementType.int32), "-1");
        Throws<OverflowException>(() => Tensor.ElementsFromShape(shape: [1L << 32, 1L << 32]));
        Throws<NotSupportedException>(() => new Tensor(IntPtr.Zero, [1L << 32], ElementType.uint8), "4294967296");
        Fails(() => new Tensor((IntPtr)8, [-3], ElementType.int32), "-3");
    }

    public static void ElementsAreNeverReadPastTheirEndOrAsReferences()
    {
        using var tensor = new Tensor(new long[1], [1], ElementType.int64);
        Throws<InvalidCastException>(() => tensor.GetData<decimal>(), "int64");
        Throws<InvalidCastException>(() => tensor.GetData<string>(), "String");
    }

    public static void AnInputStaysPinnedUntilItsLastHolderIsGone()
    {
        using var model = new Model(Fact<string>("toy"));
        var parameters = new GeneratorParams(model);
        var inputs = new NamedTensors();
        WeakReference order = Give(Order, tensor => parameters.SetModelInput("order", tensor));
        WeakReference steering = Give(Steering, tensor => inputs.Set("steering", tensor));
        inputs.Set("input_ids", new Tensor(Fact<int[]>("toy_prompt"), [1, 3], ElementType.int32));
        parameters.SetInputs(inputs);
        var generator = new Generator(model, parameters);
        inputs.Dispose();
        parameters.Dispose();

        Collect();
        True(order.IsAlive && steering.IsAlive);
        Close(generator.GetLogits().GetData<float>(), Fact<float[]>("toy_logits"));

        WeakReference replacement = Give(Order, tensor => generator.SetModelInput("order", tensor));
        Collect();
        True(!order.IsAlive && replacement.IsAlive);
        generator.Dispose();
        Collect();
        True(!steering.IsAlive && !replacement.IsAlive);
    }

    public static void ModelDataStaysPinnedUntilItIsRemoved()
    {
        using var config = new Config(Fact<string>("without_graph"));
        Fails(() => new Model(config), "model.onnx");
        WeakReference graph = AddGraph(config);
        Fails(() => config.AddModelData("model.onnx", [1]), "already");
        Collect();
        using var model = new Model(config);
        config.RemoveModelData(modelFilename: "model.onnx");
        Collect();
        True(!graph.IsAlive);
        Same<int>(Finish(Prompted(model)), Continued);
    }

    private static Tensor Order() => new(Fact<long[]>("order"), [32], ElementType.int64);

    private static Tensor Steering() => new(Fact<float[]>("steering"), [1, 1, 32], ElementType.float32);

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static WeakReference Give(Func<Tensor> make, Action<Tensor> give)
    {
        using Tensor tensor = make();
        give(tensor);
        return new WeakReference(tensor.Data);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static WeakReference AddGraph(Config config)
    {
        byte[] graph = File.ReadAllBytes(Path.Combine(Folder, "model.onnx"));
        config.AddModelData(modelFilename: "model.onnx", modelData: graph);
        return new WeakReference(graph);
    }
}
