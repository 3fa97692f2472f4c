// Prints what a program can use of the assembly, a line for each member. Parameters have their names,
// since callers may use them.

using System.Reflection;

const BindingFlags Declared =
    BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static | BindingFlags.DeclaredOnly;

foreach (Type type in typeof(Model).Assembly.ExportedTypes)
{
    Console.WriteLine($"{type.FullName}: {Kind(type)}");
    for (Type? parent = type.BaseType; parent != null && parent != typeof(object); parent = parent.BaseType)
    {
        Console.WriteLine($"{type.Name}: is a {Name(parent)}");
    }
    // An enum's depend on the version of .NET.
    foreach (Type face in type.IsEnum ? [] : type.GetInterfaces().Where(face => face.IsVisible))
    {
        Console.WriteLine($"{type.Name}: is a {Name(face)}");
    }
    foreach (FieldInfo field in type.GetFields(Declared).Where(field => field.IsPublic || field.IsFamily))
    {
        string value = field.IsLiteral ? $" = {field.GetRawConstantValue()}" : "";
        Console.WriteLine($"{type.Name}.{field.Name}: {(field.IsStatic ? "static " : "")}{Name(field.FieldType)}{value}");
    }
    // A property is its accessors.
    foreach (MethodBase method in type.GetMembers(Declared).OfType<MethodBase>())
    {
        if (method.IsPublic || method.IsFamily || method.IsFamilyOrAssembly)
        {
            Console.WriteLine($"{type.Name}.{Signature(method)}");
        }
    }
}

static string Kind(Type type) => type switch
{
    { IsEnum: true } => "enum",
    { IsValueType: true } => "struct",
    { IsInterface: true } => "interface",
    _ => $"{(type.IsAbstract ? "abstract " : "")}{(type.IsSealed ? "sealed " : "")}class",
};

static string Arguments(Type[] types) => types.Length == 0 ? "" : $"<{string.Join(", ", types.Select(Name))}>";

static string Name(Type type) => type.HasElementType
    ? Name(type.GetElementType()!) + (type.IsArray ? "[]" : type.IsByRef ? "&" : "*")
    : type.Name.Split('`')[0] + Arguments(type.GetGenericArguments());

static string Parameter(ParameterInfo parameter)
{
    string kind = parameter.IsOut ? "out " : parameter.IsDefined(typeof(ParamArrayAttribute)) ? "params " : "";
    string value = parameter.HasDefaultValue ? $" = {parameter.DefaultValue ?? "default"}" : "";
    return $"{kind}{Name(parameter.ParameterType)} {parameter.Name}{value}";
}

static string Signature(MethodBase method)
{
    var returned = (method as MethodInfo)?.ReturnParameter;
    bool isInit = returned?.GetRequiredCustomModifiers().Any(modifier => modifier.Name == "IsExternalInit") ?? false;
    string?[] words =
    [
        method.IsPublic ? null : "protected",
        method.IsStatic ? "static" : method.IsVirtual && !method.IsFinal ? "virtual" : null,
        isInit ? "init" : returned == null ? "constructor" : Name(returned.ParameterType),
    ];
    string generic = method.IsGenericMethod ? Arguments(method.GetGenericArguments()) : "";
    string parameters = string.Join(", ", method.GetParameters().Select(Parameter));
    return $"{method.Name.TrimStart('.')}{generic}({parameters}): {string.Join(' ', words.OfType<string>())}";
}
